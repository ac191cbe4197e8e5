//! Appends to a thread's trace. Words are held back while the code runs straight, and written under one test:
//! that keeps both an untraced thread's work and the vendor's compile time small.

use lanewise_plan::{Action, Call, Callee, Probe, SegmentId};

use super::function::Writer;

/// More would take registers from the kernel.
pub const MAX_HELD_WORDS: usize = 24;

/// Whether the step may be reached from elsewhere, may not be followed by the next, or appends words of its own.
fn ends_batch(action: &Action) -> bool {
    match action {
        Action::Compute(_) | Action::Access(_) | Action::Call(Call { callee: Callee::External(_), .. }) => false,
        Action::Probe(probe) => *probe == Probe::Fuel,
        _ => true,
    }
}

impl Writer<'_> {
    pub fn enter(&mut self, segment: SegmentId) {
        if let Some(start) = self.context.pass_table.start(segment) {
            self.write_held(true);
            self.line(format!("await_window(s, {}u, {start}u);", segment.0));
        }
        self.append(&segment.0.to_string());
    }

    pub fn append(&mut self, word: &str) {
        if self.copy.is_traced {
            self.line(format!("held{} = {word};", self.n_held));
            self.n_held += 1;
        }
    }

    pub fn append_wide(&mut self, value: &str) {
        self.append(value);
        self.append(&format!("({value}) >> 32"));
    }

    pub fn write_held_before(&mut self, action: &Action) {
        self.write_held(ends_batch(action));
    }

    /// Unless the batch must end, waits until the next step's words might not fit.
    fn write_held(&mut self, must_end: bool) {
        if self.n_held > if must_end { 0 } else { MAX_HELD_WORDS - 2 } {
            let stores: String = (0..self.n_held).map(|at| format!("to[{at}] = held{at}; ")).collect();
            self.line(format!("if (has_room(s, {n})) {{ global uint *to = take(s, {n}); {stores}}}", n = self.n_held));
            self.n_held = 0;
        }
    }
}
