//! The words for a broken rule that the hardware does not enforce.

use lanewise_plan::{Action, Demand, Probe};
use lanewise_trace::{Address, Fault};

use super::{Explained, Explainer, counted, explained};

impl Explainer<'_> {
    /// `value` is what the step's [`Demand`] says that its fault carries.
    pub(super) fn unmet(&self, fault: &Fault, value: u64) -> Option<Explained> {
        let Action::Probe(Probe::Require { demand, .. }) = &self.subject.plan.step(fault.witness.site).action else {
            return None;
        };
        let who = self.who(fault.witness);
        Some(match demand {
            Demand::Divisor => explained(
                "division-by-zero",
                format!("{who} divides an integer by zero"),
                "a GPU raises no error, and goes on with a meaningless result: test the divisor first",
                &["division"],
            ),
            Demand::AlignedRow => {
                let (element, buffer) = self.element(fault, 0, Address(value));
                let past = counted(value % 16, "byte");
                let message = format!("misaligned matrix row at {element}, {past} past a multiple of 16, by {who}");
                let help = "each row that ldmatrix or stmatrix names must begin at a multiple of 16 bytes: check the \
                            array's alignment and its padding";
                Explained { buffer, ..explained("misaligned", message, help, &["matrix row"]) }
            }
            Demand::MemberIndex { path, length } => explained(
                "member-overrun",
                format!("{who} indexes {path} with {}, outside its {}", value as i64, counted(*length, "element")),
                "that reaches a neighbouring member, or padding: check the index against the member's length",
                &["index"],
            ),
            Demand::Stack => explained(
                "stack-overflow",
                format!(
                    "{who} needs at least {value} bytes of stack, and the program has {}",
                    self.subject.launch.stack_limit()
                ),
                "recurse less deeply, or raise cudaLimitStackSize (`stack_bytes` in a launch file)",
                &["call"],
            ),
            Demand::TensorMap => explained(
                "assert",
                format!("{who} copies through a tensor map at {value:#x} that does not suit the instruction"),
                "the map must be a tiled one with the copy's number of dimensions; lanewise takes no interleaved map",
                &["tensor copy"],
            ),
        })
    }
}
