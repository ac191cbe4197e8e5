//! An `mbarrier` as the hardware keeps it, run again from the counts that a trace has. A wait that succeeded on the device
//! then waits here for the same phase.

use lanewise_ptx::op::MbarrierOp;
use rustc_hash::FxHashMap;

#[derive(Default)]
pub struct Phases {
    /// False before it is initialised, and once a count is missing from the trace.
    is_known: bool,
    expected: i64,
    pending: i64,
    bytes: i64,
    n_completed: u64,
    /// For each thread, the phase of its latest arrival. That stands for the state that it was given then.
    arrived_in: FxHashMap<u32, u64>,
}

/// What a successful wait has seen.
#[derive(Clone, Copy)]
pub enum Awaited {
    Parity(u64),
    Phase(u64),
    Unknown,
}

impl Phases {
    /// For anything but a wait.
    pub fn apply(&mut self, thread: u32, op: MbarrierOp, operand: Option<u64>) {
        let count = i64::from(operand.unwrap_or(0) as u32);
        match op {
            MbarrierOp::Init => *self = Self { is_known: true, expected: count, pending: count, ..Self::default() },
            MbarrierOp::Invalidate => self.is_known = false,
            MbarrierOp::Arrive { drops, expects } => {
                let n_arrivals = if expects { 1 } else { count };
                self.bytes += if expects { count } else { 0 };
                self.pending -= n_arrivals;
                self.expected -= if drops { n_arrivals } else { 0 };
                self.arrived_in.insert(thread, self.n_completed);
            }
            MbarrierOp::ExpectBytes => self.bytes += count,
            MbarrierOp::CompleteBytes => self.bytes -= count,
            MbarrierOp::Wait { .. } => return,
        }
        self.is_known &= operand.is_some() && self.pending >= 0;
        if self.pending == 0 && self.bytes == 0 {
            self.pending = self.expected;
            self.n_completed += 1;
        }
    }

    pub fn awaited(&self, thread: u32, by_parity: bool, operand: Option<u64>) -> Awaited {
        let awaited = match by_parity {
            true => operand.map(|parity| Awaited::Parity(parity & 1)),
            false => self.arrived_in.get(&thread).copied().map(Awaited::Phase),
        };
        awaited.unwrap_or(Awaited::Unknown)
    }

    pub fn has_completed(&self, awaited: Awaited) -> bool {
        self.is_known
            && match awaited {
                Awaited::Parity(parity) => self.n_completed % 2 != parity,
                Awaited::Phase(phase) => self.n_completed > phase,
                Awaited::Unknown => false,
            }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_phase_needs_every_arrival_and_every_byte() {
        let mut phases = Phases::default();
        phases.apply(0, MbarrierOp::Init, Some(2));
        phases.apply(0, MbarrierOp::Arrive { drops: false, expects: true }, Some(256));
        phases.apply(1, MbarrierOp::Arrive { drops: false, expects: false }, Some(1));
        assert!(!phases.has_completed(Awaited::Parity(0)));
        phases.apply(0, MbarrierOp::CompleteBytes, Some(256));
        assert!(phases.has_completed(Awaited::Parity(0)) && !phases.has_completed(Awaited::Parity(1)));
        assert!(phases.has_completed(phases.awaited(1, false, None)));
    }
}
