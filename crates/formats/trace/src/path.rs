//! The segments that a thread went through, in order. Threads that went the same way share one path.

use std::sync::OnceLock;

use lanewise_plan::SegmentId;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::Position;
use crate::column::Packed;

#[derive(Debug, Serialize, Deserialize)]
pub struct Path {
    segments: Packed,
    #[serde(skip)]
    positions: OnceLock<FxHashMap<SegmentId, Vec<Position>>>,
}

impl Path {
    pub(crate) fn new(segments: Vec<u32>) -> Self {
        Self { segments: Packed::new(segments), positions: OnceLock::new() }
    }

    pub(crate) fn unpacked_bytes(&self) -> u64 {
        self.segments.unpacked_bytes()
    }

    /// The position after its last.
    pub fn end(&self) -> Position {
        Position(self.segments.words().len() as u32)
    }

    pub fn at(&self, position: Position) -> SegmentId {
        SegmentId(self.segments.words()[position.index()])
    }

    pub fn segments(&self) -> impl DoubleEndedIterator<Item = SegmentId> + ExactSizeIterator + '_ {
        self.segments.words().iter().map(|&id| SegmentId(id))
    }

    pub fn passes(&self) -> impl Iterator<Item = (Position, SegmentId)> + '_ {
        Position::START.until(self.end()).zip(self.segments())
    }

    /// Every position at which the path enters a segment, in order.
    pub fn positions(&self, segment: SegmentId) -> &[Position] {
        let index = self.positions.get_or_init(|| {
            let n_segments = self.segments().map(|segment| segment.index() + 1).max().unwrap_or(0);
            let mut lists = vec![Vec::new(); n_segments];
            for (position, segment) in self.passes() {
                lists[segment.index()].push(position);
            }
            (0..).map(SegmentId).zip(lists).filter(|(_, list)| !list.is_empty()).collect()
        });
        index.get(&segment).map_or(&[], Vec::as_slice)
    }

    /// How many passes through a segment come before a position.
    pub fn passes_before(&self, segment: SegmentId, position: Position) -> u32 {
        self.positions(segment).partition_point(|&pass| pass < position) as u32
    }
}
