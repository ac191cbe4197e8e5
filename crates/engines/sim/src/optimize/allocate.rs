//! Gives each virtual word a row, reusing rows so that a warp's registers stay in the processor's cache.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use lanewise_plan::graph::Liveness;

use super::virtuals;
use crate::code::Node;

/// Each word's row, how many rows at the start are kept for the words that `go_first`, and how many there are in all.
/// A node may write a row that it is the last to read.
pub fn rows(nodes: &[Node], liveness: &Liveness, go_first: impl Fn(usize) -> bool) -> (Vec<u32>, u32, u32) {
    // Node `n` reads at time `2n`, and writes at `2n + 1`.
    let mut spans = vec![(usize::MAX, 0); liveness.n_names()];
    let mut cover = |word: usize, time: usize| spans[word] = (spans[word].0.min(time), spans[word].1.max(time));
    for (index, node) in nodes.iter().enumerate() {
        virtuals(&node.ins).for_each(|word| cover(word, 2 * index));
        virtuals(&node.outs).for_each(|word| cover(word, 2 * index + 1));
    }
    for block in &liveness.blocks {
        block.live_in.iter().for_each(|&word| cover(word as usize, 2 * block.nodes.start));
        block.live_out.iter().for_each(|&word| cover(word as usize, 2 * block.nodes.end - 1));
    }
    let mut order: Vec<usize> = (0..spans.len()).filter(|&word| spans[word].0 != usize::MAX).collect();
    order.sort_unstable_by_key(|&word| spans[word]);

    let (first, rest): (Vec<usize>, Vec<usize>) = order.into_iter().partition(|&word| go_first(word));
    let mut rows = vec![0; spans.len()];
    let n_first = assign(first, &spans, &mut rows, 0);
    let n_rows = assign(rest, &spans, &mut rows, n_first);
    (rows, n_first, n_rows)
}

/// Takes words in the order of their spans, uses rows from `n_rows` on, and gives the new count.
fn assign(order: Vec<usize>, spans: &[(usize, usize)], rows: &mut [u32], mut n_rows: u32) -> u32 {
    let mut taken = BinaryHeap::new();
    let mut free = Vec::new();
    for word in order {
        let (start, end) = spans[word];
        while let Some(&Reverse((_, row))) = taken.peek().filter(|Reverse((until, _))| *until < start) {
            taken.pop();
            free.push(row);
        }
        rows[word] = free.pop().unwrap_or(n_rows);
        n_rows = n_rows.max(rows[word] + 1);
        taken.push(Reverse((end, rows[word])));
    }
    n_rows
}
