//! A warp's registers, as rows of one 32-bit word for each lane. Wider values take several rows, the low one first,
//! and narrower ones are zero-extended. A write never disturbs a live lane outside the running group.

use std::ops::{Deref, DerefMut};

use bytemuck::{Pod, Zeroable};
use lanewise_checks::{Lanes, WARP};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Pod, Zeroable)]
#[repr(C, align(64))]
pub struct Row(pub [u32; WARP]);

impl Row {
    pub const ZERO: Self = Self::splat(0);

    #[inline(always)]
    pub const fn splat(word: u32) -> Self {
        Self([word; WARP])
    }

    #[inline(always)]
    pub fn from_fn(mut word: impl FnMut(usize) -> u32) -> Self {
        let mut row = Self::ZERO;
        for lane in 0..WARP {
            row.0[lane] = word(lane);
        }
        row
    }

    #[inline(always)]
    pub fn zip(self, other: Self, word: impl Fn(u32, u32) -> u32) -> Self {
        Self::from_fn(|lane| word(self.0[lane], other.0[lane]))
    }

    /// All ones in the given lanes, and zero in the rest.
    #[inline(always)]
    pub fn mask(lanes: Lanes) -> Self {
        Self::from_fn(|lane| ((lanes << (WARP - 1 - lane)) as i32 >> 31) as u32)
    }

    #[inline(always)]
    pub fn blend(&mut self, new: &Self, mask: &Self) {
        *self = Self::from_fn(|lane| new.0[lane] & mask.0[lane] | self.0[lane] & !mask.0[lane]);
    }

    #[inline(always)]
    pub fn nonzero(&self) -> Lanes {
        lanes_where(|lane| self.0[lane] != 0)
    }

    /// The same in fewer steps, which every branch waits for.
    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx512f")]
    #[inline]
    pub fn nonzero_by_avx512(&self) -> Lanes {
        use std::arch::x86_64::{__m512i, _mm512_test_epi32_mask};
        let [low, high]: [__m512i; 2] = bytemuck::cast(*self);
        Lanes::from(_mm512_test_epi32_mask(low, low)) | Lanes::from(_mm512_test_epi32_mask(high, high)) << 16
    }
}

#[cfg(not(target_arch = "x86_64"))]
#[inline(always)]
pub fn lanes_where(holds: impl Fn(usize) -> bool) -> Lanes {
    (0..WARP).fold(0, |lanes, lane| lanes | Lanes::from(holds(lane)) << lane)
}

/// Left to itself, the compiler gathers these bits one at a time.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
pub fn lanes_where(holds: impl Fn(usize) -> bool) -> Lanes {
    use std::arch::x86_64::{__m128i, _mm_movemask_epi8, _mm_packs_epi16, _mm_packs_epi32};
    let [a, b, c, d, e, f, g, h]: [__m128i; 8] =
        bytemuck::cast(Row::from_fn(|lane| u32::from(holds(lane)).wrapping_neg()));
    // SAFETY: these touch no memory, and need only SSE2, which is part of x86-64.
    unsafe {
        let low = _mm_movemask_epi8(_mm_packs_epi16(_mm_packs_epi32(a, b), _mm_packs_epi32(c, d)));
        let high = _mm_movemask_epi8(_mm_packs_epi16(_mm_packs_epi32(e, f), _mm_packs_epi32(g, h)));
        (low | high << 16) as Lanes
    }
}

/// Whether any lane's word is not zero.
#[inline(always)]
pub fn any_lane(word: impl Fn(usize) -> u32) -> bool {
    let mut all = 0;
    for lane in 0..WARP {
        all |= word(lane);
    }
    all != 0
}

#[inline(always)]
pub fn join(low: u32, high: u32) -> u64 {
    u64::from(low) | u64::from(high) << 32
}

#[inline(always)]
pub fn split(value: u64) -> [u32; 2] {
    [value as u32, (value >> 32) as u32]
}

impl Deref for Row {
    type Target = [u32; WARP];

    #[inline(always)]
    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl DerefMut for Row {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}

/// A row of the running call's frame, or one of the constants and special registers that lie below all frames.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RowId {
    index: u32,
    /// All ones for a row of the frame. Every operand of every step is found through it, so it takes no decoding.
    frame_mask: u32,
}

impl RowId {
    pub const fn fixed(index: u32) -> Self {
        Self { index, frame_mask: 0 }
    }

    pub const fn in_frame(index: u32) -> Self {
        Self { index, frame_mask: u32::MAX }
    }

    #[inline(always)]
    pub fn index(self, frame: u32) -> usize {
        self.index.wrapping_add(frame & self.frame_mask) as usize
    }
}

#[derive(Default)]
pub struct Registers {
    pub rows: Vec<Row>,
    /// Where the running call's frame begins.
    pub frame: u32,
    pub lanes: Lanes,
    pub mask: Row,
    /// No other lane is live, so a write needs no mask.
    pub is_alone: bool,
}

impl Registers {
    #[inline(always)]
    pub fn select(&mut self, frame: u32, lanes: Lanes, live: Lanes) {
        if lanes != self.lanes {
            self.mask = Row::mask(lanes);
        }
        (self.frame, self.lanes, self.is_alone) = (frame, lanes, lanes == live);
    }

    #[inline(always)]
    pub fn get(&self, id: RowId) -> &Row {
        &self.rows[id.index(self.frame)]
    }

    #[inline(always)]
    pub fn get_mut(&mut self, id: RowId) -> &mut Row {
        &mut self.rows[id.index(self.frame)]
    }

    #[inline(always)]
    pub fn set(&mut self, id: RowId, row: &Row) {
        let own = &mut self.rows[id.index(self.frame)];
        if self.is_alone { *own = *row } else { own.blend(row, &self.mask) }
    }

    /// One lane's value in one or two rows.
    #[inline(always)]
    pub fn value(&self, ids: &[RowId], lane: usize) -> u64 {
        ids.iter().rev().fold(0, |high, &id| high << 32 | u64::from(self.get(id)[lane]))
    }

    #[inline(always)]
    pub fn set_value(&mut self, ids: &[RowId], lane: usize, value: u64) {
        ids.iter().zip(split(value)).for_each(|(&id, word)| self.get_mut(id)[lane] = word);
    }
}
