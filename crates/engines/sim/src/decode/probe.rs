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
                let floats = std::iter::once(result).chain(operands);
                let mut ins = Words::new();
                for float in floats.clone() {
                    ins.extend(self.read(&float.operand, float.ty)?);
                }
                self.push(Kind::Nan(floats.map(|float| float.ty).collect()), &[], &ins);
            }
            // The planner has made counts of those that are wanted.
            Probe::Arrive(_) => {}
            Probe::Require { holds, demand, value } => {
                let ins = [&self.register(*holds)[..1], &self.register(*value)].concat();
                self.push(Kind::Require { is_error: demand.is_error() }, &[], &ins);
            }
            Probe::Note(note) if self.variant.is_observed => {
                self.push(
                    Kind::Note(note.event),
                    &[],
                    &note.value.map(|value| self.register(value)).unwrap_or_default(),
                );
            }
            Probe::Note(_) => {}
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
