//! Which bytes a block has written, and the marks that it has copied into memory.

use std::ops::Range;

use lanewise_ptx::Space;
use rustc_hash::FxHashMap;

use super::{Mark, Origin};
use crate::access::{LINE_BYTES, byte_mask, each_line_of};
use crate::{Access, Lanes, WARP, each_lane, first_lane};

/// Lanes this close together are first tried as one run of bytes.
const MAX_RUN_BYTES: u32 = 1024;
/// No thread has more local memory, so the lowest bits of an address tell its bytes apart.
const LOCAL_BYTES: u64 = 1 << 20;

/// For each warp and each byte of local memory, the lanes that have written it.
#[derive(Default)]
pub struct Locals {
    /// The address of the first byte that is kept. It falls as a device's stack grows down.
    start: Option<u64>,
    warps: [Vec<Lanes>; WARP],
}

impl Locals {
    #[inline(always)]
    fn span(&self, address: u64, bytes: u32) -> Range<usize> {
        let first = address.wrapping_sub(self.start.unwrap_or(0)).min(LOCAL_BYTES) as usize;
        first..first + bytes as usize
    }

    /// The lanes that have written all of these bytes.
    #[inline(always)]
    pub fn written(&self, warp: usize, address: u64, bytes: u32) -> Lanes {
        self.warps[warp]
            .get(self.span(address, bytes))
            .map_or(0, |bytes| bytes.iter().fold(Lanes::MAX, |all, written| all & written))
    }

    #[inline(always)]
    pub fn write(&mut self, warp: usize, lanes: Lanes, address: u64, bytes: u32) {
        if self.span(address, bytes).end > self.warps[warp].len() {
            self.make_room(warp, address, bytes);
        }
        let span = self.span(address, bytes);
        self.warps[warp][span].iter_mut().for_each(|written| *written |= lanes);
    }

    #[cold]
    fn make_room(&mut self, warp: usize, address: u64, bytes: u32) {
        let start = *self.start.get_or_insert(address & !0xff);
        if let Some(more) = start.checked_sub(address & !0xff).filter(|&more| more < LOCAL_BYTES) {
            self.warps
                .iter_mut()
                .filter(|bytes| !bytes.is_empty())
                .for_each(|bytes| drop(bytes.splice(..0, std::iter::repeat_n(0, more as usize))));
            self.start = Some(start - more);
        }
        let end = self.span(address, bytes).end.max(self.warps[warp].len());
        self.warps[warp].resize(end, 0);
    }

    #[inline]
    fn erase(&mut self, warp: usize, lanes: Lanes, addresses: Range<u64>) {
        let start = self.start.unwrap_or(0);
        let own = &mut self.warps[warp];
        let [first, end] = [addresses.start, addresses.end]
            .map(|address| address.saturating_sub(start).min(own.len() as u64) as usize);
        own[first..end].iter_mut().for_each(|written| *written &= !lanes);
    }
}

#[derive(Default)]
pub struct Memory {
    /// The written bytes of each line of shared memory, and of global memory that began unwritten.
    lines: FxHashMap<u64, u128>,
    pub locals: Locals,
    /// By address, and by thread too where it is local. Such a byte counts as unwritten until it is written again.
    marks: FxHashMap<(u64, u32), Mark>,
    has_global_marks: bool,
}

fn key(access: &Access, lane: usize, address: u64) -> (u64, u32) {
    (address, if access.space == Space::Local { access.party.thread(lane) } else { 0 })
}

/// Visits each address of an access, with the lanes that have it.
#[inline]
fn each_address(access: &Access, mut visit: impl FnMut(u64, Lanes)) {
    if access.has_stride(0) {
        visit(access.address(first_lane(access.party.lanes)), access.party.lanes);
    } else {
        each_lane(access.party.lanes).for_each(|lane| visit(access.address(lane), 1 << lane));
    }
}

impl Memory {
    pub fn clear(&mut self) {
        self.lines.clear();
        self.locals.warps.iter_mut().for_each(|bytes| bytes.fill(0));
        self.marks.clear();
        self.has_global_marks = false;
    }

    /// Local memory that a new call takes over.
    #[inline]
    pub fn renew(&mut self, warp: usize, lanes: Lanes, addresses: Range<u64>) {
        self.locals.erase(warp, lanes, addresses.clone());
        for lane in each_lane(if self.marks.is_empty() { 0 } else { lanes }) {
            addresses.clone().for_each(|address| _ = self.marks.remove(&(address, (warp * WARP + lane) as u32)));
        }
    }

    #[inline]
    fn is_tracked(&self, access: &Access) -> bool {
        access.space != Space::Global || access.was_blank.is_some() || self.has_global_marks
    }

    #[inline]
    pub fn write(&mut self, access: &Access) {
        if access.space == Space::Local {
            each_address(access, |address, lanes| self.locals.write(access.party.warp, lanes, address, access.bytes));
        } else if self.is_tracked(access) {
            access.each_line(|number, bytes| *self.lines.entry(number).or_default() |= bytes);
        }
    }

    /// Whether this block has written all that the access touches, or had no need to.
    #[inline]
    pub fn is_surely_written(&self, access: &Access) -> bool {
        let mut is_written = true;
        if access.space == Space::Local {
            each_address(access, |address, lanes| {
                is_written &= lanes & !self.locals.written(access.party.warp, address, access.bytes) == 0
            });
        } else if self.is_tracked(access) {
            let is_whole =
                |number: u64, bytes: u128| self.lines.get(&number).is_some_and(|written| bytes & !written == 0);
            let (least, most) = access
                .offsets
                .iter()
                .fold((u32::MAX, 0), |(least, most), &offset| (offset.min(least), offset.max(most)));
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
    #[inline]
    pub fn has_marks(&self, access: &Access) -> bool {
        let has_mark = |lane| {
            let starts = (access.address(lane)..).step_by(8).take(access.bytes.div_ceil(8) as usize);
            starts.into_iter().any(|start| self.mark(access, lane, start, access.bytes.min(8)).bits != 0)
        };
        !self.is_surely_written(access) && each_lane(access.party.lanes).any(has_mark)
    }

    /// Of up to eight aligned bytes that a lane reads.
    pub(super) fn mark(&self, access: &Access, lane: usize, start: u64, bytes: u32) -> Mark {
        let party = access.party;
        let is_own = |byte: u32| self.locals.written(party.warp, start + u64::from(byte), 1) >> lane & 1;
        let written = match access.space {
            Space::Local => (0..bytes).fold(0, |written, byte| written | is_own(byte) << byte),
            _ => self.lines.get(&(start / LINE_BYTES)).map_or(0, |line| (line >> (start % LINE_BYTES)) as u32),
        };
        let unwritten = !written & ((1 << bytes) - 1);
        let blank = match access.space {
            Space::Global => access.was_blank.filter(|_| unwritten != 0).map_or(0, |was_blank| was_blank(start)),
            _ => u8::MAX,
        };
        let origin = Origin::Load((party.place, party.thread(lane)), start);
        let is_librarys = access.space != Space::Global && access.flow.is_some_and(|(flow, _)| flow.is_librarys);
        let mut whole = Mark { bits: 0, origin, first_use: None, is_librarys };
        for byte in each_lane(unwritten) {
            match self.marks.get(&key(access, lane, start + byte as u64)) {
                Some(mark) => whole = mark.with(whole.bits | mark.bits << (8 * byte)),
                None => whole.bits |= (0xff * u64::from(blank >> byte & 1)) << (8 * byte),
            }
        }
        whole
    }

    /// Puts a mark on bytes that a lane has just written.
    pub(super) fn leave(&mut self, access: &Access, lane: usize, start: u64, mark: Mark) {
        self.has_global_marks |= access.space == Space::Global;
        for (address, bits) in (start..).zip(mark.bits.to_le_bytes()).filter(|&(_, bits)| bits != 0) {
            match access.space {
                Space::Local => self.locals.erase(access.party.warp, 1 << lane, address..address + 1),
                _ => *self.lines.entry(address / LINE_BYTES).or_default() &= !byte_mask(address, 1),
            }
            self.marks.insert(key(access, lane, address), mark.with(bits.into()));
        }
    }
}
