//! Spells an instruction a little differently, and leaves the rest of its modifiers as they came.

use crate::op::{FloatOp, Mbarrier, MbarrierOp, Op};
use crate::{Instruction, Space};

impl Instruction {
    /// `change` gets the opcode and then the modifiers.
    fn respell(&mut self, change: impl FnOnce(&mut Vec<&str>)) {
        let mut words: Vec<&str> = self.spelling().split('.').collect();
        change(&mut words);
        let spelling = words.join(".");
        *self = Self::new(&spelling, std::mem::take(&mut self.operands)).guarded_by(self.guard);
    }

    /// Aims a load, a store, an atomic or a `cvta` at another space.
    pub fn move_to(&mut self, space: Space) {
        self.respell(|words| {
            let named = words.iter().position(|word| Space::from_name(word).is_some());
            match named {
                Some(index) => words[index] = space.name(),
                None => words.insert(1 + usize::from(words.get(1) == Some(&"volatile")), space.name()),
            }
        });
    }

    /// Turns a `red` into the `atom` that does the same. The caller adds the destination.
    pub fn give_result(&mut self) {
        self.respell(|words| words[0] = "atom");
    }

    /// A driver may fuse float operations that name no rounding, and whether it does depends on the code around them.
    pub fn name_rounding(&mut self) {
        let is_named = || self.spelling().split('.').any(|word| ["rn", "rz", "rm", "rp"].contains(&word));
        if matches!(self.op(), Op::Float(FloatOp::Add | FloatOp::Sub | FloatOp::Mul, ..)) && !is_named() {
            self.respell(|words| words.insert(1, "rn"));
        }
    }

    /// `bar` can hang where a warp has parted, while `barrier` waits for each thread on its own.
    pub fn allow_parted_warps(&mut self) {
        if matches!(self.op(), Op::Barrier(_) | Op::ClusterBarrier { .. }) {
            self.respell(|words| {
                words[0] = "barrier";
                words.retain(|word| *word != "aligned");
            });
        }
    }

    /// Turns a `try_wait`, which may sleep for long, into a `test_wait`.
    pub fn forbid_sleep(&mut self) {
        if let Op::Mbarrier(Mbarrier { operation: MbarrierOp::Wait { may_sleep: true, .. }, .. }) = self.op() {
            self.respell(|words| {
                words.iter_mut().filter(|word| **word == "try_wait").for_each(|word| *word = "test_wait")
            });
            self.operands.truncate(3);
        }
    }
}
