//! A draft's control flow: its blocks and loops, and the removal of jumps that lead nowhere new.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::draft::{Draft, Item, Kind};
use crate::{Action, Label, Probe};

pub struct Block {
    pub items: Range<usize>,
    pub successors: Vec<usize>,
}

fn targets(items: &[Item]) -> FxHashSet<Label> {
    items.iter().filter_map(Item::action).flat_map(Action::targets).copied().collect()
}

fn drop_unused_labels(items: &mut Vec<Item>) {
    let used = targets(items);
    items.retain(|item| item.label().is_none_or(|label| used.contains(&label)));
}

/// Joins each block to the next where one only falls into the other.
pub fn join_blocks(items: &mut Vec<Item>) {
    drop_unused_labels(items);
    let mut kept: Vec<Item> = Vec::with_capacity(items.len());
    for item in std::mem::take(items) {
        if matches!(kept.last().and_then(Item::action), Some(Action::Jump { target, .. }) if Some(*target) == item.label())
        {
            kept.pop();
        }
        kept.push(item);
    }
    drop_unused_labels(&mut kept);
    *items = kept;
}

/// The first is the entry, and nothing jumps to it.
pub fn blocks(items: &[Item]) -> Vec<Block> {
    let ends_block =
        |item: &Item| item.action().is_some_and(|action| !action.falls_through() || !action.targets().is_empty());
    let mut starts = vec![0];
    starts.extend((0..items.len()).filter(|&at| items[at].label().is_some() || at > 0 && ends_block(&items[at - 1])));
    let numbered = starts.iter().enumerate().skip(1);
    let by_label: FxHashMap<Label, usize> =
        numbered.filter_map(|(block, &at)| Some((items[at].label()?, block))).collect();
    let block = |(index, &start): (usize, &usize)| {
        let next = starts.get(index + 1);
        let range = start..next.copied().unwrap_or(items.len());
        let last = items[range.clone()].last().and_then(Item::action);
        let mut successors: Vec<usize> =
            last.into_iter().flat_map(Action::targets).map(|label| by_label[label]).collect();
        successors.extend(next.filter(|_| last.is_none_or(Action::falls_through)).map(|_| index + 1));
        Block { items: range, successors }
    };
    starts.iter().enumerate().map(block).collect()
}

/// For each block, whether a depth-first walk comes back to it. Every cycle has such a block.
pub fn loop_headers(blocks: &[Block]) -> Vec<bool> {
    let mut is_header = vec![false; blocks.len()];
    let mut is_open = vec![false; blocks.len()];
    let mut is_seen = vec![false; blocks.len()];
    let mut stack = vec![(0, 0)];
    while let Some((block, next)) = stack.pop() {
        (is_seen[block], is_open[block]) = (true, next < blocks[block].successors.len());
        if let Some(&successor) = blocks[block].successors.get(next) {
            stack.push((block, next + 1));
            is_header[successor] |= is_open[successor];
            if !is_seen[successor] {
                stack.push((successor, 0));
            }
        }
    }
    is_header
}

/// For each block, those before it that lead to it. A loop's last block counts as leading to the one after it.
pub fn forward_sources(blocks: &[Block]) -> Vec<Vec<usize>> {
    let mut sources = vec![Vec::new(); blocks.len()];
    for (index, block) in blocks.iter().enumerate() {
        for next in block.successors.iter().map(|&next| next.max(index + 1)) {
            sources.get_mut(next).into_iter().for_each(|leading_there| leading_there.push(index));
        }
    }
    sources
}

/// Whether some ways to `join` lead through `branch`, and others around it.
pub fn is_past_branch(sources: &[Vec<usize>], branch: usize, join: usize) -> bool {
    let mut pending = vec![join];
    let mut seen = FxHashSet::default();
    while let Some(block) = pending.pop() {
        if seen.insert(block) && block > branch {
            pending.extend(&sources[block]);
        }
    }
    seen.contains(&branch) && seen.iter().any(|&block| block < branch)
}

/// Sends each jump straight to where a chain of bare jumps would take it.
fn thread_jumps(items: &mut [Item]) {
    let mut forwards = FxHashMap::default();
    for pair in items.windows(2) {
        if let (Some(label), Some(Action::Jump { guard: None, target } | Action::Label(target))) =
            (pair[0].label(), pair[1].action())
        {
            forwards.insert(label, *target);
        }
    }
    for item in items {
        if let Kind::Action(Action::Jump { target, .. }) = &mut item.kind {
            // Bounded, since an empty endless loop is a chain with no end.
            *target = std::iter::successors(Some(*target), |label| forwards.get(label).copied())
                .take(16)
                .last()
                .unwrap_or(*target);
        }
    }
}

/// Unoptimised code is full of jumps to the next instruction, and each would cost a segment.
pub fn straighten(draft: &mut Draft) {
    draft.items.retain(|item| !matches!(item.kind, Kind::Mark));
    thread_jumps(&mut draft.items);
    drop_unused_labels(&mut draft.items);
    let mut is_reached = true;
    draft.items.retain(|item| {
        let is_kept = is_reached || item.label().is_some();
        is_reached = is_kept && item.action().is_none_or(Action::falls_through);
        is_kept
    });
    join_blocks(&mut draft.items);
}

/// Burns fuel once in every cycle, whether of jumps or of calls.
pub fn add_fuel(draft: &mut Draft) {
    let blocks = blocks(&draft.items);
    let mut is_header = loop_headers(&blocks);
    is_header[0] = draft.function.is_recursive;
    let mut items = std::mem::take(&mut draft.items).into_iter();
    for (block, mut is_due) in blocks.iter().zip(is_header) {
        let mut last_pc = Default::default();
        for item in items.by_ref().take(block.items.len()) {
            last_pc = item.pc;
            // After the arrival, so that a hang is reported on a line that the thread's trace has reached.
            if item.action().is_some() && item.label().is_none() && std::mem::take(&mut is_due) {
                draft.items.push(Item::new(item.pc, Action::Probe(Probe::Fuel)));
            }
            draft.items.push(item);
        }
        if is_due {
            draft.items.push(Item::new(last_pc, Action::Probe(Probe::Fuel)));
        }
    }
}
