//! Where some lanes are in their path, as a replay goes.

use lanewise_launch::Launch;
use lanewise_plan::{SegmentId, Site};
use lanewise_trace::{Path, Position, Trace};
use rustc_hash::FxHashMap;

use crate::{Lanes, Party, Place, Point, WARP};

/// Lanes of one warp on one path.
pub struct Walker<'a> {
    pub warp: usize,
    pub lanes: Lanes,
    pub path: &'a Path,
    /// The next step to run: its segment's position, and its index in that segment.
    pub position: Position,
    pub step: usize,
    /// For each segment, the number of its latest pass.
    pub passes: FxHashMap<SegmentId, u32>,
    pub calls: Vec<Site>,
    /// Of the step that it last ran.
    pub place: Place,
    /// It has synchronised, or has not begun.
    pub is_resuming: bool,
    pub has_ended: bool,
}

impl Walker<'_> {
    pub fn party(&self) -> Party {
        Party { warp: self.warp, lanes: self.lanes, place: self.place }
    }

    /// Just after the step that it last ran.
    pub fn point(&self) -> Point {
        match self.step {
            0 => Point::start_of(self.position),
            _ => Point { position: self.position, site: self.place.site }.after(),
        }
    }
}

pub fn walkers<'a>(trace: &'a Trace, launch: &Launch) -> Vec<Walker<'a>> {
    let mut walkers = Vec::<Walker>::new();
    let mut absent = launch.absent_threads(trace.block).peekable();
    for thread in (0..trace.n_threads()).filter(|thread| absent.next_if_eq(thread).is_none()) {
        let warp = thread as usize / WARP;
        let lane = 1 << (thread % 32);
        let path = trace.path(thread);
        let mut in_warp = walkers.iter_mut().rev().take_while(|walker| walker.warp == warp);
        match in_warp.find(|walker| std::ptr::eq(walker.path, path)) {
            Some(walker) => walker.lanes |= lane,
            None => walkers.push(Walker {
                warp,
                lanes: lane,
                path,
                position: Position::START,
                step: 0,
                passes: FxHashMap::default(),
                calls: Vec::new(),
                place: Place::default(),
                is_resuming: true,
                has_ended: false,
            }),
        }
    }
    walkers
}
