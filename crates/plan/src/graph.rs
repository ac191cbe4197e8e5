//! The control flow of a list of nodes, and which names may still be read at the edges of each basic block.
//! It serves the planner's items, whose names are registers, and an engine's own, whose names may be words.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

/// The last node of a list never falls through.
pub trait Node {
    /// The label that it is.
    fn label(&self) -> Option<u32>;
    fn targets(&self) -> impl Iterator<Item = u32>;
    fn falls_through(&self) -> bool;
    /// Appends the names that it reads, and those that it then writes. Changes nothing.
    fn list_names(&mut self, read: &mut Vec<u32>, written: &mut Vec<u32>);
}

pub fn label_indices(nodes: &[impl Node]) -> FxHashMap<u32, usize> {
    nodes.iter().enumerate().filter_map(|(index, node)| Some((node.label()?, index))).collect()
}

pub fn keep<N>(nodes: &mut Vec<N>, is_kept: &[bool]) {
    let mut is_kept = is_kept.iter();
    nodes.retain(|_| is_kept.next() == Some(&true));
}

pub fn drop_unreachable(nodes: &mut Vec<impl Node>) {
    let labels = label_indices(nodes);
    let mut is_reached = vec![false; nodes.len()];
    let mut pending = vec![0];
    while let Some(index) = pending.pop() {
        if !std::mem::replace(&mut is_reached[index], true) {
            pending.extend(nodes[index].targets().map(|target| labels[&target]));
            pending.extend(nodes[index].falls_through().then_some(index + 1));
        }
    }
    keep(nodes, &is_reached);
}

pub fn drop_unused_labels(nodes: &mut Vec<impl Node>) {
    let used: FxHashSet<u32> = nodes.iter().flat_map(Node::targets).collect();
    nodes.retain(|node| node.label().is_none_or(|label| used.contains(&label)));
}

#[derive(Default)]
pub struct BasicBlock {
    pub nodes: Range<usize>,
    pub live_in: Vec<u32>,
    pub live_out: Vec<u32>,
    predecessors: Vec<usize>,
}

pub struct Liveness {
    pub blocks: Vec<BasicBlock>,
    /// For each name.
    n_writes: Vec<u32>,
}

fn basic_blocks<N: Node>(nodes: &[N]) -> Vec<BasicBlock> {
    let ends_block = |node: &N| !node.falls_through() || node.targets().next().is_some();
    let is_start = |&index: &usize| index == 0 || nodes[index].label().is_some() || ends_block(&nodes[index - 1]);
    let starts: Vec<usize> = (0..nodes.len()).filter(is_start).chain([nodes.len()]).collect();
    let block = |ends: &[usize]| BasicBlock { nodes: ends[0]..ends[1], ..BasicBlock::default() };
    let mut blocks: Vec<_> = starts.windows(2).map(block).collect();
    let labels = label_indices(nodes);
    for from in 0..blocks.len() {
        let last = &nodes[starts[from + 1] - 1];
        let targets = last.targets().map(|target| starts.partition_point(|&start| start < labels[&target]));
        targets.chain(last.falls_through().then_some(from + 1)).for_each(|to| blocks[to].predecessors.push(from));
    }
    blocks
}

impl Liveness {
    /// Walks back from each read to the writes that reach it, so the cost is that of the answer.
    pub fn of(nodes: &mut [impl Node], n_names: usize) -> Self {
        let mut blocks = basic_blocks(nodes);
        let mut written_in = vec![usize::MAX; n_names];
        let mut n_writes = vec![0; n_names];
        // Each has a name and a block: where it is read before any write, and where it is written.
        let mut exposed = Vec::new();
        let mut writes = Vec::new();
        let mut read = Vec::new();
        let mut written = Vec::new();
        for (index, block) in blocks.iter().enumerate() {
            for node in &mut nodes[block.nodes.clone()] {
                node.list_names(&mut read, &mut written);
                exposed.extend(
                    read.drain(..).filter(|&name| written_in[name as usize] != index).map(|name| (name, index)),
                );
                for name in written.drain(..) {
                    written_in[name as usize] = index;
                    n_writes[name as usize] += 1;
                    writes.push((name, index));
                }
            }
        }
        exposed.sort_unstable();
        writes.sort_unstable();
        let mut writes = writes.into_iter().peekable();
        let mut last_written = vec![u32::MAX; blocks.len()];
        for reads in exposed.chunk_by(|a, b| a.0 == b.0) {
            let (name, mut pending): (_, Vec<usize>) = (reads[0].0, reads.iter().map(|read| read.1).collect());
            while let Some((written, block)) = writes.next_if(|write| write.0 <= name) {
                last_written[block] = written;
            }
            while let Some(index) = pending.pop() {
                if blocks[index].live_in.last() == Some(&name) {
                    continue;
                }
                blocks[index].live_in.push(name);
                for at in 0..blocks[index].predecessors.len() {
                    let before = blocks[index].predecessors[at];
                    if blocks[before].live_out.last() != Some(&name) {
                        blocks[before].live_out.push(name);
                        pending.extend((last_written[before] != name).then_some(before));
                    }
                }
            }
        }
        Self { blocks, n_writes }
    }

    pub fn n_names(&self) -> usize {
        self.n_writes.len()
    }

    /// The names that some path reads before anything writes them.
    pub fn unassigned(&self) -> &[u32] {
        &self.blocks[0].live_in
    }

    /// For each name, whether it is written in one place, which every path to a read goes through.
    pub fn stable_names(&self) -> Vec<bool> {
        let mut is_stable: Vec<bool> = self.n_writes.iter().map(|&count| count == 1).collect();
        self.unassigned().iter().for_each(|&name| is_stable[name as usize] = false);
        is_stable
    }
}
