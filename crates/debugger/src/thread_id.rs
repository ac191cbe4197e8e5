//! A thread's number. It travels beside positions, hits and passes, which are all plain `u32`s.

/// A linear index in a block.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ThreadId(pub u32);

impl ThreadId {
    pub const FIRST: Self = Self(0);

    pub fn in_warp(warp: u32, lane: u32) -> Self {
        Self(32 * warp + lane)
    }

    pub fn index(self) -> usize {
        self.0 as usize
    }

    pub fn warp(self) -> u32 {
        self.0 / 32
    }

    pub fn lane(self) -> u32 {
        self.0 % 32
    }

    /// The thread of the same warp that has another lane.
    pub fn at_lane(self, lane: u32) -> Self {
        Self::in_warp(self.warp(), lane)
    }
}
