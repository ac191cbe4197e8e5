//! Carries spans through a routine's control flow until they hold on every path.

use std::collections::BTreeSet;

use lanewise_ptx::Register;
use rustc_hash::FxHashMap;

use super::registers::Registers;
use super::span::Span;
use crate::graph::{BasicBlock, Liveness, Node};
use crate::{Action, Label};

/// A routine that has not settled after this much work for each action gets no proofs.
const MAX_WORK_PER_ACTION: usize = 200;
/// A branch's comparison is looked for among this many actions before it.
const MAX_TEST_ACTIONS: usize = 8;

impl Node for &Action {
    fn label(&self) -> Option<u32> {
        if let Action::Label(label) = self { Some(label.0) } else { None }
    }

    fn targets(&self) -> impl Iterator<Item = u32> {
        Action::targets(self).iter().map(|label| label.0)
    }

    fn falls_through(&self) -> bool {
        Action::falls_through(self)
    }

    fn list_names(&mut self, read: &mut Vec<u32>, written: &mut Vec<u32>) {
        read.extend(self.reads().iter().map(|register| register.0));
        written.extend(self.writes().iter().map(|register| register.0));
    }
}

struct Walk<'a, 'b> {
    actions: &'a [&'a Action],
    blocks: Vec<BasicBlock>,
    by_label: FxHashMap<Label, usize>,
    /// For each block that is reached, the spans of its live registers as it begins.
    entries: Vec<Option<Vec<Span>>>,
    pending: BTreeSet<usize>,
    registers: &'a mut Registers<'b>,
}

impl Walk<'_, '_> {
    /// Does nothing for a block that is not reached.
    fn run(&mut self, block: usize, mut visit: impl FnMut(usize, &Registers)) {
        let Some(entry) = &self.entries[block] else { return };
        for (&register, &span) in self.blocks[block].live_in.iter().zip(entry) {
            self.registers.spans[register as usize] = span;
        }
        for index in self.blocks[block].nodes.clone() {
            visit(index, self.registers);
            self.registers.apply(self.actions[index]);
        }
    }

    fn flow(&mut self, from: usize, to: usize) {
        let live = &self.blocks[to].live_in;
        let arriving = live.iter().map(|&register| self.registers.spans[register as usize]);
        // Every cycle has a backward jump, and a counter of an outer loop passes through it unchanged.
        let merge = if to <= from { Span::widen } else { Span::join };
        let merged: Vec<Span> = match &self.entries[to] {
            None => arriving.collect(),
            Some(known) => {
                let bits = live.iter().map(|&register| self.registers.bits(Register(register)));
                known.iter().zip(arriving).zip(bits).map(|((&known, new), bits)| merge(known, new, bits)).collect()
            }
        };
        if self.entries[to].as_ref() != Some(&merged) {
            self.entries[to] = Some(merged);
            self.pending.insert(to);
        }
    }

    fn leave(&mut self, block: usize) {
        let actions = &self.actions[self.blocks[block].nodes.clone()];
        let last = actions[actions.len() - 1];
        let Action::Jump { guard: Some(guard), target } = last else {
            last.targets().iter().for_each(|target| self.flow(block, self.by_label[target]));
            if last.falls_through() {
                self.flow(block, block + 1);
            }
            return;
        };
        let test = &actions[actions.len().saturating_sub(MAX_TEST_ACTIONS)..];
        let tested = test.iter().flat_map(|action| action.reads());
        let before: Vec<_> = tested.map(|register| (register, self.registers.spans[register.index()])).collect();
        for (is_taken, to) in [(true, self.by_label[target]), (false, block + 1)] {
            if self.registers.assume(guard.predicate, is_taken != guard.negated, test).is_some() {
                self.flow(block, to);
            }
            before.iter().for_each(|&(register, span)| self.registers.spans[register.index()] = span);
        }
    }
}

/// Calls `visit` before each action that can run, with its index and what then holds.
pub fn settle(actions: &[&Action], registers: &mut Registers, mut visit: impl FnMut(usize, &Registers)) {
    let blocks = Liveness::of(&mut actions.to_vec(), registers.spans.len()).blocks;
    let label_of = |(index, block): (usize, &BasicBlock)| Some((Label(actions[block.nodes.start].label()?), index));
    let by_label = blocks.iter().enumerate().filter_map(label_of).collect();
    let entries = vec![None; blocks.len()];
    let mut walk = Walk { actions, blocks, by_label, entries, pending: BTreeSet::new(), registers };
    walk.flow(0, 0);
    let mut work = 0;
    while let Some(block) = walk.pending.pop_first() {
        work += walk.blocks[block].nodes.len() + walk.blocks[block].live_out.len();
        if work > MAX_WORK_PER_ACTION * actions.len() {
            return;
        }
        walk.run(block, |_, _| {});
        walk.leave(block);
    }
    (0..walk.blocks.len()).for_each(|block| walk.run(block, &mut visit));
}
