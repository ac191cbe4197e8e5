//! Removes what cannot run, jumps that go nowhere, and writes that nobody reads.

use lanewise_plan::graph::{self, Liveness, keep};

use super::virtuals;
use crate::code::{Kind, Motion, Node, Word};

/// How far back a move looks for the write that it could take over.
const COALESCE_WINDOW: usize = 16;

pub fn jumps(nodes: &mut Vec<Node>) {
    graph::drop_unreachable(nodes);
    let begins_with = |rest: &[Node], target: u32| {
        let labels = rest.iter().map_while(|node| if let Kind::Label(label) = node.kind { Some(label) } else { None });
        labels.into_iter().any(|label| label == target)
    };
    let mut is_kept = vec![true; nodes.len()];
    for index in 0..nodes.len() - 1 {
        match (&nodes[index].kind, &nodes[index + 1].kind) {
            (&(Kind::Jump(target) | Kind::Branch { target, .. }), _) if begins_with(&nodes[index + 1..], target) => {
                is_kept[index] = false;
            }
            (&Kind::Branch { target, question, is_negated }, &Kind::Jump(other))
                if begins_with(&nodes[index + 2..], target) =>
            {
                nodes[index].kind = Kind::Branch { target: other, question, is_negated: !is_negated };
                is_kept[index + 1] = false;
            }
            _ => {}
        }
    }
    keep(nodes, &is_kept);
    graph::drop_unused_labels(nodes);
}

/// Makes the node that wrote `from` write `to` instead, if nothing since has touched either.
fn coalesce(before: &mut [Node], to: Word, from: Word) -> bool {
    for node in before.iter_mut().rev().take(COALESCE_WINDOW) {
        if node.outs.contains(&to) {
            break;
        }
        if let Some(out) = node.outs.iter_mut().find(|out| **out == from) {
            *out = to;
            return true;
        }
        if node.ins.contains(&to) || node.ins.contains(&from) {
            break;
        }
    }
    false
}

pub fn dead_writes(nodes: &mut Vec<Node>, liveness: &Liveness) {
    let mut is_kept = vec![true; nodes.len()];
    let mut live_in_block = vec![usize::MAX; liveness.n_names()];
    for (number, block) in liveness.blocks.iter().enumerate() {
        block.live_out.iter().for_each(|&word| live_in_block[word as usize] = number);
        for index in block.nodes.clone().rev() {
            let (before, [node]) = nodes[block.nodes.start..=index].split_at_mut(index - block.nodes.start) else {
                continue;
            };
            let is_dead = |words: &[Word]| virtuals(words).all(|word| live_in_block[word] != number);
            let is_taken_over = |before| is_dead(&node.ins) && coalesce(before, node.outs[0], node.ins[0]);
            if node.kind.is_pure() && is_dead(&node.outs)
                || matches!(node.kind, Kind::Move) && (node.outs == node.ins || is_taken_over(before))
            {
                is_kept[index] = false;
                (node.outs, node.ins) = Default::default();
            } else if is_dead(&node.outs)
                && matches!(&node.kind, Kind::Access(access) if matches!(access.motion, Motion::Update(_)))
            {
                // An atomic with no result need not wait for earlier blocks.
                node.outs.clear();
            }
            virtuals(&node.outs).for_each(|word| live_in_block[word] = usize::MAX);
            virtuals(&node.ins).for_each(|word| live_in_block[word] = number);
        }
    }
    keep(nodes, &is_kept);
}
