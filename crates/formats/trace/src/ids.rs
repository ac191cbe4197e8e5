//! A thread, a place in its path and a byte of memory. They travel beside hits, times and sizes, which are plain numbers.

use std::fmt::{self, Display, Formatter};
use std::ops::{Add, Range, Sub};

/// A thread's linear index in its block.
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

/// One pass through one segment, by its index in a thread's path.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Position(pub u32);

impl Position {
    pub const START: Self = Self(0);
    /// After the end of every path.
    pub const END: Self = Self(u32::MAX);

    pub fn index(self) -> usize {
        self.0 as usize
    }

    pub fn next(self) -> Self {
        self.ahead(1)
    }

    pub fn previous(self) -> Option<Self> {
        self.0.checked_sub(1).map(Self)
    }

    /// It goes no further than [`Self::END`].
    pub fn ahead(self, n_segments: u32) -> Self {
        Self(self.0.saturating_add(n_segments))
    }

    /// It goes no further than [`Self::START`].
    pub fn back(self, n_segments: u32) -> Self {
        Self(self.0.saturating_sub(n_segments))
    }

    /// How many segments lie between the two, or none if `earlier` is not earlier.
    pub fn since(self, earlier: Self) -> u32 {
        self.0.saturating_sub(earlier.0)
    }

    /// This one and those after it, without `end`.
    pub fn until(self, end: Self) -> impl DoubleEndedIterator<Item = Self> + ExactSizeIterator + Clone + use<> {
        (self.0..end.0).map(Self)
    }
}

/// A byte of the generic address space. Its arithmetic wraps, as a kernel's does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Address(pub u64);

impl Address {
    pub const WORD_BYTES: u64 = 4;

    /// Whether this is what an access logs when its guard keeps it from memory.
    pub fn is_refused(self) -> bool {
        self.0 & lanewise_plan::REFUSED != 0
    }

    pub fn is_in(self, addresses: &Range<u64>) -> bool {
        addresses.contains(&self.0)
    }

    /// How many bytes it is past the first of some addresses.
    pub fn offset_in(self, addresses: &Range<u64>) -> u64 {
        self.0.wrapping_sub(addresses.start)
    }

    /// How many bytes it is past another.
    pub fn past(self, start: Self) -> u64 {
        self.0.wrapping_sub(start.0)
    }

    /// This one and those after it, `count` in all.
    pub fn bytes(self, count: u64) -> impl Iterator<Item = Self> + Clone + use<> {
        (0..count).map(move |offset| self + offset)
    }

    /// The number of the four-byte word that it is in.
    pub fn word(self) -> u64 {
        self.0 / Self::WORD_BYTES
    }

    pub fn byte_in_word(self) -> u64 {
        self.0 % Self::WORD_BYTES
    }
}

impl Add<u64> for Address {
    type Output = Self;

    fn add(self, bytes: u64) -> Self {
        Self(self.0.wrapping_add(bytes))
    }
}

impl Sub<u64> for Address {
    type Output = Self;

    fn sub(self, bytes: u64) -> Self {
        Self(self.0.wrapping_sub(bytes))
    }
}

impl Display for Address {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write!(f, "{:#x}", self.0)
    }
}
