//! Which virtual words may still be read, at the edges of each basic block.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::virtuals;
use crate::code::{Kind, Node};

#[derive(Default)]
pub struct BasicBlock {
    pub nodes: Range<usize>,
    pub live_in: Vec<u32>,
    pub live_out: Vec<u32>,
    predecessors: Vec<usize>,
}

pub struct Liveness {
    pub blocks: Vec<BasicBlock>,
    pub n_virtuals: usize,
}

pub fn label_indices(nodes: &[Node]) -> FxHashMap<u32, usize> {
    let label =
        |(index, node): (usize, &Node)| if let Kind::Label(label) = node.kind { Some((label, index)) } else { None };
    nodes.iter().enumerate().filter_map(label).collect()
}

fn basic_blocks(nodes: &[Node]) -> Vec<BasicBlock> {
    let ends_block = |node: &Node| !node.kind.falls_through() || !node.kind.targets().is_empty();
    let is_start =
        |&index: &usize| index == 0 || matches!(nodes[index].kind, Kind::Label(_)) || ends_block(&nodes[index - 1]);
    let starts: Vec<usize> = (0..nodes.len()).filter(is_start).chain([nodes.len()]).collect();
    let block = |ends: &[usize]| BasicBlock { nodes: ends[0]..ends[1], ..BasicBlock::default() };
    let (mut blocks, labels): (Vec<_>, _) = (starts.windows(2).map(block).collect(), label_indices(nodes));
    for from in 0..blocks.len() {
        let last = &nodes[starts[from + 1] - 1].kind;
        let targets = last.targets().iter().map(|target| starts.partition_point(|&start| start < labels[target]));
        targets.chain(last.falls_through().then_some(from + 1)).for_each(|to| blocks[to].predecessors.push(from));
    }
    blocks
}

impl Liveness {
    /// Walks back from each read to the writes that reach it, so the cost is that of the answer.
    pub fn of(nodes: &[Node], n_virtuals: u32) -> Self {
        let (mut blocks, n_virtuals) = (basic_blocks(nodes), n_virtuals as usize);
        let (mut written_in, mut exposed, mut writes) = (vec![usize::MAX; n_virtuals], Vec::new(), Vec::new());
        for (index, block) in blocks.iter().enumerate() {
            for node in &nodes[block.nodes.clone()] {
                exposed.extend(
                    virtuals(&node.ins).filter(|&word| written_in[word] != index).map(|word| (word as u32, index)),
                );
                for word in virtuals(&node.outs) {
                    written_in[word] = index;
                    writes.push((word as u32, index));
                }
            }
        }
        exposed.sort_unstable();
        writes.sort_unstable();
        let (mut writes, mut last_written) = (writes.into_iter().peekable(), vec![u32::MAX; blocks.len()]);
        for reads in exposed.chunk_by(|a, b| a.0 == b.0) {
            let (word, mut pending): (_, Vec<usize>) = (reads[0].0, reads.iter().map(|read| read.1).collect());
            while let Some((written, block)) = writes.next_if(|write| write.0 <= word) {
                last_written[block] = written;
            }
            while let Some(index) = pending.pop() {
                if blocks[index].live_in.last() == Some(&word) {
                    continue;
                }
                blocks[index].live_in.push(word);
                for at in 0..blocks[index].predecessors.len() {
                    let before = blocks[index].predecessors[at];
                    if blocks[before].live_out.last() != Some(&word) {
                        blocks[before].live_out.push(word);
                        pending.extend((last_written[before] != word).then_some(before));
                    }
                }
            }
        }
        Self { blocks, n_virtuals }
    }

    /// The words that some path reads before anything writes them.
    pub fn unassigned(&self) -> &[u32] {
        &self.blocks[0].live_in
    }
}
