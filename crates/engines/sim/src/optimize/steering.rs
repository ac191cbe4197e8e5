//! Finds what steers a routine's loops. A block whose steering state repeats will never end, whatever else changes.

use lanewise_plan::graph::{Node as _, label_indices};

use super::virtuals;
use crate::code::{External, Kind, Motion, Node};

pub struct Steering {
    /// For each virtual word, whether a branch or a sync inside a loop depends on it.
    pub words: Vec<bool>,
    /// Whether one depends on memory, and so on all that the loops store.
    pub reads_memory: bool,
}

/// Those that lie between a backward jump and its target, which any that can run twice does.
fn in_loops(nodes: &[Node]) -> Vec<&Node> {
    let labels = label_indices(nodes);
    let mut earliest = usize::MAX;
    let is_inside = |(index, node): &(usize, &Node)| {
        earliest = node.targets().map(|target| labels[&target]).fold(earliest, usize::min);
        earliest <= *index
    };
    nodes.iter().enumerate().rev().filter(is_inside).map(|(_, node)| node).collect()
}

/// `None` where a loop uses the heap, whose state this cannot see.
pub fn find(nodes: &[Node], n_virtuals: u32) -> Option<Steering> {
    let nodes = in_loops(nodes);
    let n_virtuals = n_virtuals as usize;
    if nodes.iter().any(|node| matches!(node.kind, Kind::External(External::Malloc | External::Free))) {
        return None;
    }
    let mut words = vec![false; n_virtuals];
    let mut reads_memory = false;
    let mut has_grown = true;
    while std::mem::take(&mut has_grown) {
        for node in &nodes {
            let (loads, stores) = match &node.kind {
                Kind::Access(access) => (true, !matches!(access.motion, Motion::Load)),
                Kind::LoadLocal(_) | Kind::External(External::Print) => (true, false),
                kind => (false, matches!(kind, Kind::StoreLocal(_))),
            };
            let is_needed = virtuals(&node.outs).any(|word| words[word]);
            let deciding = match node.kind {
                _ if is_needed || stores && reads_memory => &node.ins[..],
                Kind::Branch { .. } | Kind::Switch(_) | Kind::Barrier { .. } => &node.ins[..],
                Kind::Exchange(_) => &node.ins[..1],
                _ => &[],
            };
            has_grown |= is_needed && loads && !std::mem::replace(&mut reads_memory, true);
            virtuals(deciding).for_each(|word| has_grown |= !std::mem::replace(&mut words[word], true));
        }
    }
    Some(Steering { words, reads_memory })
}
