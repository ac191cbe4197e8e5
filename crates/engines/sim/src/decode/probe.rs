//! Lowers the probes.

use lanewise_plan::Probe;
use lanewise_ptx::Type;

use super::{Lowered, Lowering};
use crate::code::{Kind, Words};

impl Lowering<'_> {
    pub(super) fn probe(&mut self, probe: &Probe) -> Lowered {
        match probe {
            &Probe::Enter(segment) => {
                self.push(Kind::Enter { segment, words: self.plan[segment].words }, &[], &[]);
            }
            &Probe::Log { slot, value } => {
                let words = self.read(&value.into(), if self.plan[slot].words == 2 { Type::B64 } else { Type::B32 })?;
                self.push(Kind::Log, &[], &words);
            }
            Probe::Nan { result, operands } => {
                let (floats, mut ins) = (std::iter::once(result).chain(operands), Words::new());
                for float in floats.clone() {
                    ins.extend(self.read(&float.operand, float.ty)?);
                }
                self.push(Kind::Nan(floats.map(|float| float.ty).collect()), &[], &ins);
            }
            // The planner has made counts of those that are wanted.
            Probe::Arrive(_) => {}
            Probe::Fuel => self.push(Kind::Fuel, &[], &[]),
            &Probe::Peek { value, readable, address, bytes } => {
                let address = self.read(&address.into(), Type::U64)?;
                let outs = self.quiet_access(&address, 0, bytes, &[]);
                let (loaded, could) = outs.split_at(outs.len() - 1);
                self.write(&value.into(), if bytes == 8 { Type::B64 } else { Type::B32 }, loaded)?;
                self.write(&readable.into(), Type::Pred, could)?;
            }
            &Probe::Test { holds } => self.push(Kind::Test, &[], &self.register(holds)[..1]),
        }
        Ok(())
    }
}
