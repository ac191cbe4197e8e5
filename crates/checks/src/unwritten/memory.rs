//! Which bytes a block has written, and the marks that it has copied into memory.

use std::ops::Range;

use lanewise_ptx::Space;
use rustc_hash::FxHashMap;

use super::{Mark, Origin};
use crate::access::{LINE_BYTES, byte_mask, each_line_of};
use crate::{Access, Lanes, Party, each_lane, first_lane};

/// Lanes this close together are first tried as one run of bytes.
const MAX_RUN_BYTES: u32 = 1024;

#[derive(Default)]
pub struct Memory {
    /// The written bytes of each line of shared memory, and of global memory that began unwritten.
    lines: FxHashMap<u64, u128>,
    /// For a warp and a word of local memory, the lanes that have written each byte.
    locals: FxHashMap<(usize, u64), [Lanes; 4]>,
    /// By address, and by thread too where it is local. Such a byte counts as unwritten until it is written again.
    marks: FxHashMap<(u64, u32), Mark>,
    has_global_marks: bool,
}

fn key(access: &Access, lane: usize, address: u64) -> (u64, u32) {
    (address, if access.space == Space::Local { access.party.thread(lane) } else { 0 })
}

/// Visits each word of an access to local memory, with the bytes and the lanes that touch it.
#[inline]
fn each_local_word(access: &Access, mut visit: impl FnMut((usize, u64), Range<usize>, Lanes)) {
    let Party { warp, lanes, .. } = access.party;
    let mut visit_lanes = |address: u64, lanes: Lanes| {
        let bytes = address as usize % 4..address as usize % 4 + access.bytes.min(4) as usize;
        (0..access.bytes.div_ceil(4))
            .for_each(|word| visit((warp, address / 4 + u64::from(word)), bytes.clone(), lanes));
    };
    if access.has_stride(0) {
        visit_lanes(access.address(first_lane(lanes)), lanes);
    } else {
        each_lane(lanes).for_each(|lane| visit_lanes(access.address(lane), 1 << lane));
    }
}

impl Memory {
    pub fn clear(&mut self) {
        self.lines.clear();
        self.locals.clear();
        self.marks.clear();
        self.has_global_marks = false;
    }

    /// Local memory that a new call takes over.
    pub fn renew(&mut self, party: Party, addresses: Range<u64>) {
        for word in addresses.start.div_ceil(4)..addresses.end / 4 {
            self.locals.get_mut(&(party.warp, word)).into_iter().flatten().for_each(|lanes| *lanes &= !party.lanes);
        }
        if !self.marks.is_empty() {
            for lane in each_lane(party.lanes) {
                addresses.clone().for_each(|address| _ = self.marks.remove(&(address, party.thread(lane))));
            }
        }
    }

    #[inline]
    fn is_tracked(&self, access: &Access) -> bool {
        access.space != Space::Global || access.was_blank.is_some() || self.has_global_marks
    }

    #[inline]
    pub fn write(&mut self, access: &Access) {
        if access.space == Space::Local {
            each_local_word(access, |word, bytes, lanes| {
                self.locals.entry(word).or_default()[bytes].iter_mut().for_each(|own| *own |= lanes);
            });
        } else if self.is_tracked(access) {
            access.each_line(|number, bytes| *self.lines.entry(number).or_default() |= bytes);
        }
    }

    /// Whether this block has written all that the access touches, or had no need to.
    #[inline]
    pub fn is_surely_written(&self, access: &Access) -> bool {
        let mut is_written = true;
        if access.space == Space::Local {
            each_local_word(access, |word, bytes, lanes| {
                is_written &= self.locals.get(&word).is_some_and(|own| own[bytes].iter().all(|own| lanes & !own == 0));
            });
        } else if self.is_tracked(access) {
            let is_whole = |number: u64, bytes: u128| self.lines.get(&number).is_some_and(|own| bytes & !own == 0);
            let (least, most) =
                access.offsets.iter().fold((u32::MAX, 0), |(least, most), &own| (own.min(least), own.max(most)));
            if most - least < MAX_RUN_BYTES {
                let start = access.base.wrapping_add(least.into());
                each_line_of(start, most - least + access.bytes, |number, bytes| is_written &= is_whole(number, bytes));
                if std::mem::replace(&mut is_written, true) {
                    return true;
                }
            }
            access.each_line(|number, bytes| is_written &= is_whole(number, bytes));
        }
        is_written
    }

    /// Whether any lane reads a byte that has a mark.
    pub fn has_marks(&self, access: &Access) -> bool {
        let has_mark = |lane| {
            (0..access.bytes).any(|byte| self.mark(access, lane, access.address(lane) + u64::from(byte), 1).bits != 0)
        };
        !self.is_surely_written(access) && each_lane(access.party.lanes).any(has_mark)
    }

    /// Of up to eight bytes that a lane reads.
    pub(super) fn mark(&self, access: &Access, lane: usize, start: u64, bytes: u32) -> Mark {
        let party = access.party;
        let blank =
            Mark { bits: 0xff, origin: Origin::Load((party.place, party.thread(lane)), start), first_use: None };
        let line = self.lines.get(&(start / LINE_BYTES)).copied().unwrap_or(0);
        let is_written = |address: u64| match access.space {
            Space::Local => self
                .locals
                .get(&(party.warp, address / 4))
                .is_some_and(|own| own[address as usize % 4] >> lane & 1 == 1),
            _ => line & byte_mask(address, 1) != 0,
        };
        let was_blank =
            |address| access.space != Space::Global || access.was_blank.is_some_and(|was_blank| was_blank(address));
        (start..start + u64::from(bytes)).filter(|&address| !is_written(address)).fold(
            Mark::default(),
            |whole, address| {
                let own = self
                    .marks
                    .get(&key(access, lane, address))
                    .copied()
                    .or_else(|| was_blank(address).then_some(blank));
                own.map_or(whole, |own| whole.join(own.with(own.bits << (8 * (address - start)))))
            },
        )
    }

    /// Puts a mark on bytes that a lane has just written.
    pub(super) fn leave(&mut self, access: &Access, lane: usize, start: u64, mark: Mark) {
        self.has_global_marks |= access.space == Space::Global;
        for (address, bits) in (start..).zip(mark.bits.to_le_bytes()).filter(|&(_, bits)| bits != 0) {
            match access.space {
                Space::Local => {
                    self.locals.entry((access.party.warp, address / 4)).or_default()[address as usize % 4] &=
                        !(1 << lane)
                }
                _ => *self.lines.entry(address / LINE_BYTES).or_default() &= !byte_mask(address, 1),
            }
            self.marks.insert(key(access, lane, address), mark.with(bits.into()));
        }
    }
}
