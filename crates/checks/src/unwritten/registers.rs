//! The marks on one warp's registers, for each depth of call. Clean lanes, nearly all of them, cost one bit each.

use std::ops::Range;

use super::flow::Cell;
use super::{Mark, Origin};
use crate::{Lanes, WARP};

#[derive(Clone, Copy, Default)]
struct Summary {
    marked: Lanes,
    /// The marked lanes that nothing has written at all, which need no mark of their own.
    unassigned: Lanes,
    /// Where its marks are, once it has had one.
    marks: Option<u32>,
}

#[derive(Default)]
pub struct Registers {
    frames: Vec<Vec<Summary>>,
    marks: Vec<[Mark; WARP]>,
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

    /// A register that nothing has written is the doing of the first step that reads it.
    #[inline]
    pub fn get(&self, depth: usize, cell: Cell, lane: usize, is_librarys: bool) -> Mark {
        match self.summary(key(depth, cell)) {
            Summary { marked, .. } if marked >> lane & 1 == 0 => Mark::default(),
            Summary { unassigned, marks: Some(index), .. } if unassigned >> lane & 1 == 0 => {
                self.marks[index as usize][lane]
            }
            _ => Mark { bits: u64::MAX, origin: Origin::Register, first_use: None, is_librarys },
        }
    }

    #[inline]
    pub fn set(&mut self, depth: usize, cell: Cell, lane: usize, mark: Mark) {
        if mark.bits == 0 {
            return self.clean(depth, cell, 1 << lane);
        }
        let ((depth, cell), n_marks) = (key(depth, cell), self.marks.len());
        let summary = &mut self.summaries(depth, cell..cell + 1)[0];
        (summary.marked, summary.unassigned) = (summary.marked | 1 << lane, summary.unassigned & !(1 << lane));
        let index = *summary.marks.get_or_insert(n_marks as u32) as usize;
        if index == n_marks {
            self.marks.push(Default::default());
        }
        self.marks[index][lane] = mark;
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
            (summary.marked, summary.unassigned) = (summary.marked | lanes, summary.unassigned | lanes);
        }
    }
}
