//! The marks on one warp's registers, for each depth of call. Clean lanes, nearly all of them, cost one bit each.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::flow::Cell;
use super::{Mark, Origin};
use crate::{Lanes, WARP};

#[derive(Clone, Copy, Default)]
struct Summary {
    marked: Lanes,
    /// The marked lanes that nothing has written at all, which need no mark of their own.
    unassigned: Lanes,
}

#[derive(Default)]
pub struct Registers {
    frames: Vec<Vec<Summary>>,
    marks: FxHashMap<(usize, u32), Box<[Mark; WARP]>>,
}

#[inline(always)]
fn key(depth: usize, cell: Cell) -> (usize, u32) {
    (depth + usize::from(cell.is_callees), cell.index)
}

impl Registers {
    #[inline(always)]
    fn summary(&self, (depth, index): (usize, u32)) -> Summary {
        self.frames.get(depth).and_then(|frame| frame.get(index as usize)).copied().unwrap_or_default()
    }

    fn summaries(&mut self, depth: usize, cells: Range<u32>) -> &mut [Summary] {
        if self.frames.len() <= depth {
            self.frames.resize_with(depth + 1, Vec::new);
        }
        let frame = &mut self.frames[depth];
        if frame.len() < cells.end as usize {
            frame.resize(cells.end as usize, Summary::default());
        }
        &mut frame[cells.start as usize..cells.end as usize]
    }

    #[inline(always)]
    pub fn marked(&self, depth: usize, cell: Cell) -> Lanes {
        self.summary(key(depth, cell)).marked
    }

    pub fn get(&self, depth: usize, cell: Cell, lane: usize) -> Mark {
        match self.summary(key(depth, cell)) {
            Summary { marked, .. } if marked >> lane & 1 == 0 => Mark::default(),
            Summary { unassigned, .. } if unassigned >> lane & 1 == 1 => {
                Mark { bits: u64::MAX, origin: Origin::Register, first_use: None }
            }
            _ => self.marks[&key(depth, cell)][lane],
        }
    }

    pub fn set(&mut self, depth: usize, cell: Cell, lane: usize, mark: Mark) {
        self.clean(depth, cell, 1 << lane);
        if mark.bits != 0 {
            let (depth, index) = key(depth, cell);
            let summary = &mut self.summaries(depth, index..index + 1)[0];
            *summary = Summary { marked: summary.marked | 1 << lane, unassigned: summary.unassigned & !(1 << lane) };
            self.marks.entry((depth, index)).or_default()[lane] = mark;
        }
    }

    #[inline(always)]
    pub fn clean(&mut self, depth: usize, cell: Cell, lanes: Lanes) {
        let (depth, index) = key(depth, cell);
        if let Some(summary) = self.frames.get_mut(depth).and_then(|frame| frame.get_mut(index as usize)) {
            summary.marked &= !lanes;
        }
    }

    pub fn unassign(&mut self, depth: usize, cells: Range<u32>, lanes: Lanes) {
        for summary in self.summaries(depth, cells) {
            *summary = Summary { marked: summary.marked | lanes, unassigned: summary.unassigned | lanes };
        }
    }
}
