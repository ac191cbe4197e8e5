//! Keeps a predicate beside each 64-bit register that is known to hold 0 or 1.
//! Conditions carry their truth values in such registers, and the driver does not see through them.

use lanewise_plan::Action;
use lanewise_ptx::{Operand, Register};
use rustc_hash::FxHashMap;

use super::function::Printer;

/// What is known since the last label.
#[derive(Default)]
pub struct Truths(FxHashMap<Register, String>);

impl Truths {
    fn of(&self, operand: &Operand) -> Option<String> {
        match operand {
            Operand::Int(bit @ (0 | 1)) => Some(bit.to_string()),
            other => self.0.get(&other.register()?).cloned(),
        }
    }

    /// The instructions that would put in `into` the truth of an action's result.
    fn derive(&self, action: &Action, into: &str) -> Option<String> {
        let Action::Compute(instruction) = action else { return None };
        match (instruction.spelling().as_str(), &instruction.operands[..]) {
            ("mov.b64", [Operand::Register(_), value])
            | ("and.b64", [_, value, Operand::Int(0xff)])
            | ("setp.ne.u64", [Operand::Register(_), value, Operand::Int(0)]) => {
                Some(format!("mov.pred {into}, {};", self.of(value)?))
            }
            ("selp.b64", [_, then, otherwise, chooser]) => {
                let (then, otherwise) = (self.of(then)?, self.of(otherwise)?);
                Some(format!(
                    "and.pred %q, {chooser}, {then};\nand.pred {into}, !{chooser}, {otherwise};\nor.pred {into}, {into}, %q;"
                ))
            }
            _ => None,
        }
    }
}

impl Printer<'_> {
    /// Due after each step. A comparison is made again from the predicate, which leaves the first one dead.
    pub fn follow_truths(&mut self, action: &Action) {
        if matches!(action, Action::Label(_)) {
            return self.truths.0.clear();
        }
        let predicate = self.new_label().replace('$', "%");
        let (derived, written) = (self.truths.derive(action, &predicate), action.writes());
        written.iter().for_each(|register| drop(self.truths.0.remove(register)));
        let (Some(derived), &[result]) = (derived, &written[..]) else { return };
        emit!(self, ".reg .pred {predicate};\n{derived}");
        if self.type_of(result).bits() == 1 {
            emit!(self, "mov.pred {result}, {predicate};");
        } else {
            self.truths.0.insert(result, predicate);
        }
    }
}
