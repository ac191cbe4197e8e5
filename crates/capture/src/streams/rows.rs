//! The bytes on one side of a copy.

use std::ops::Range;

#[derive(Clone, Copy)]
pub struct Rows {
    pub address: u64,
    pub pitch: u64,
    pub width: u64,
    pub count: u64,
}

impl Rows {
    pub fn one(address: u64, bytes: u64) -> Self {
        Self { address, pitch: bytes, width: bytes, count: 1 }
    }

    pub fn starts(self) -> impl Iterator<Item = u64> {
        (0..self.count).map(move |row| self.address + row * self.pitch)
    }

    pub fn stretches(self) -> impl Iterator<Item = Range<u64>> {
        self.starts().map(move |start| start..start + self.width)
    }

    /// The address after the last byte.
    pub fn end(self) -> u64 {
        self.address + self.count.saturating_sub(1) * self.pitch + self.width
    }

    pub fn first_in_common(self, other: Self) -> Option<u64> {
        let mut theirs = other.stretches().peekable();
        self.stretches().find_map(|ours| {
            while theirs.next_if(|passed| passed.end <= ours.start).is_some() {}
            Some(theirs.peek()?.start.max(ours.start)).filter(|&start| start < ours.end)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_meet_at_their_first_common_byte_and_may_interleave() {
        let columns = |address, width| Rows { address, pitch: 16, width, count: 4 };
        assert_eq!(columns(0, 8).first_in_common(columns(8, 8)), None);
        assert_eq!(columns(0, 9).first_in_common(columns(40, 8)), Some(40));
        assert_eq!(Rows::one(28, 100).first_in_common(columns(0, 8)), Some(32));
        assert_eq!(Rows::one(0, 64).first_in_common(Rows::one(64, 64)), None);
    }
}
