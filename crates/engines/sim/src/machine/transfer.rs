//! Moves the bytes of accesses that their guards have admitted. Where lanes collide, they act in order of lane.

use lanewise_checks::{Lanes, WARP, each_lane};
use smallvec::SmallVec;

use super::warp::Warp;
use super::{Block, Halt};
use crate::code::{Access, Motion, Node};
use crate::memory::Store;
use crate::rows::{Registers, Row, RowId, any_lane, join, split};
use crate::semantics::Update;

/// Lanes of one access that are in one store, and the byte at which each begins.
pub struct Span<'a> {
    pub store: Store,
    pub lanes: Lanes,
    /// The other lanes repeat the offset of one of these.
    pub offsets: &'a Row,
}

impl Span<'_> {
    #[inline(always)]
    fn first(&self) -> u32 {
        self.offsets[0]
    }

    #[inline(always)]
    fn is_uniform(&self) -> bool {
        !any_lane(|lane| self.offsets[lane] ^ self.first())
    }

    /// Whether a whole warp takes consecutive words.
    #[inline(always)]
    fn is_one_row(&self) -> bool {
        !any_lane(|lane| self.offsets[lane] ^ self.first().wrapping_add(4 * lane as u32))
    }
}

#[inline(always)]
fn word_of<const N: usize>(bytes: &[u8]) -> u32 {
    let mut word = [0; 4];
    word[..N].copy_from_slice(&bytes[..N]);
    u32::from_le_bytes(word)
}

/// Eight lanes at a time, since in a block of two dimensions that many often read one word or eight in a row.
#[inline(always)]
fn gather<const N: usize>(bytes: &[u8], span: &Span, skip: u32) -> Row {
    let bytes = &bytes[skip as usize..];
    let mut row = Row::ZERO;
    for (words, offsets) in row.as_chunks_mut::<8>().0.iter_mut().zip(span.offsets.as_chunks::<8>().0) {
        let at = |offset: u32| &bytes[offset as usize..];
        if *offsets == [offsets[0]; 8] {
            *words = [word_of::<N>(at(offsets[0])); 8];
        } else if N == 4 && *offsets == [0, 4, 8, 12, 16, 20, 24, 28].map(|step| offsets[0].wrapping_add(step)) {
            *words = bytemuck::pod_read_unaligned(&at(offsets[0])[..32]);
        } else {
            for index in 0..8 {
                words[index] = word_of::<N>(&bytes[offsets[index] as usize..offsets[index] as usize + N]);
            }
        }
    }
    row
}

#[inline(always)]
fn deliver(registers: &mut Registers, id: RowId, row: &Row, lanes: Lanes) {
    if lanes == registers.lanes { registers.set(id, row) } else { registers.get_mut(id).blend(row, &Row::mask(lanes)) }
}

/// `apply` takes a lane, its offset and its two operands, and gives the old value and the new. The result is the halves
/// of the old values, and whether any has changed.
#[inline(always)]
fn update_lanes(
    span: &Span,
    skip: u32,
    [a_low, a_high, b_low, b_high]: [&Row; 4],
    mut apply: impl FnMut(usize, u32, [u64; 2]) -> (u64, u64),
) -> ([Row; 2], bool) {
    let mut olds = [Row::ZERO; 2];
    let mut has_changed = false;
    for lane in each_lane(span.lanes) {
        let operands = [join(a_low[lane], a_high[lane]), join(b_low[lane], b_high[lane])];
        let (old, new) = apply(lane, span.offsets[lane] + skip, operands);
        has_changed |= old != new;
        [olds[0][lane], olds[1][lane]] = split(old);
    }
    (olds, has_changed)
}

impl Block<'_, '_> {
    #[inline(always)]
    pub(super) fn transfer(
        &mut self,
        warp: &mut Warp,
        node: &Node<RowId>,
        access: &Access,
        span: &Span,
    ) -> Result<(), Halt> {
        if let Store::Global(buffer) = span.store
            && !matches!(access.motion, Motion::Load)
            && !self.world.global.buffers[buffer as usize].is_mutable
        {
            return Err(Halt::NeedsMutable(buffer));
        }
        let skips = (0u32..).map(|index| index * access.piece_bytes).take_while(|&skip| skip < access.bytes);
        match &access.motion {
            Motion::Load => {
                for (skip, &id) in skips.zip(&node.outs) {
                    let row = match access.piece_bytes {
                        1 => self.load::<1>(&warp.local, span, skip),
                        2 => self.load::<2>(&warp.local, span, skip),
                        _ => self.load::<4>(&warp.local, span, skip),
                    };
                    deliver(&mut warp.registers, id, &row, span.lanes);
                }
            }
            Motion::Store => {
                self.note_change(span.store);
                for (skip, &id) in skips.zip(&node.ins[2..]) {
                    let row = warp.registers.get(id);
                    match access.piece_bytes {
                        1 => self.store::<1>(&mut warp.local, span, skip, row),
                        2 => self.store::<2>(&mut warp.local, span, skip, row),
                        _ => self.store::<4>(&mut warp.local, span, skip, row),
                    }
                }
            }
            Motion::Update(update) => self.update(warp, node, access, update, span),
        }
        Ok(())
    }

    #[inline(always)]
    pub(super) fn load_one<const N: usize>(&mut self, local: &[Row], store: Store, lane: usize, offset: u32) -> u32 {
        match store {
            Store::Local => local[offset as usize / 4][lane] >> (offset % 4 * 8) & u32::MAX >> (32 - 8 * N),
            Store::Shared => word_of::<N>(&self.scratch.shared[offset as usize..]),
            Store::Peer(rank) => word_of::<N>(&self.cluster.shared[rank as usize][offset as usize..]),
            Store::Global(buffer) => {
                let mut bytes = [0; N];
                self.out.overlay.read(self.world.global, buffer, offset, &mut bytes);
                word_of::<N>(&bytes)
            }
        }
    }

    #[inline(always)]
    fn store_one<const N: usize>(&mut self, local: &mut [Row], store: Store, lane: usize, offset: u32, word: u32) {
        let bytes = &word.to_le_bytes()[..N];
        match store {
            Store::Local => {
                let word = &mut local[offset as usize / 4][lane];
                let shift = offset % 4 * 8;
                *word = *word & !(u32::MAX >> (32 - 8 * N) << shift) | word_of::<N>(bytes) << shift;
            }
            Store::Shared => self.scratch.shared[offset as usize..][..N].copy_from_slice(bytes),
            Store::Peer(rank) => self.cluster.shared[rank as usize][offset as usize..][..N].copy_from_slice(bytes),
            Store::Global(buffer) => self.out.overlay.write(self.world.global, buffer, offset, bytes),
        }
    }

    #[inline(always)]
    fn load<const N: usize>(&mut self, local: &[Row], span: &Span, skip: u32) -> Row {
        let global = self.world.global;
        let first = span.first() + skip;
        let mut row = Row::ZERO;
        match span.store {
            Store::Shared => return gather::<N>(&self.scratch.shared, span, skip),
            Store::Global(buffer) if !global.buffers[buffer as usize].is_mutable => {
                return gather::<N>(&global.buffers[buffer as usize].bytes, span, skip);
            }
            Store::Local if span.is_uniform() => {
                let words = &local[first as usize / 4];
                return Row::from_fn(|lane| words[lane] >> (first % 4 * 8) & u32::MAX >> (32 - 8 * N));
            }
            Store::Global(_) if span.is_uniform() => {
                return Row::splat(self.load_one::<N>(local, span.store, 0, first));
            }
            Store::Global(buffer) if N == 4 && span.is_one_row() => {
                self.out.overlay.read(global, buffer, first, bytemuck::bytes_of_mut(&mut row));
            }
            store => {
                for lane in each_lane(span.lanes) {
                    row[lane] = self.load_one::<N>(local, store, lane, span.offsets[lane] + skip);
                }
            }
        }
        row
    }

    #[inline(always)]
    fn store<const N: usize>(&mut self, local: &mut [Row], span: &Span, skip: u32, row: &Row) {
        let first = span.first() + skip;
        match span.store {
            Store::Local if span.is_uniform() => {
                let lanes = Row::mask(span.lanes);
                let shift = first % 4 * 8;
                let mask = Row::from_fn(|lane| lanes[lane] >> (32 - 8 * N) << shift);
                local[first as usize / 4].blend(&Row::from_fn(|lane| row[lane] << shift), &mask);
            }
            Store::Shared if N == 4 && span.is_one_row() => {
                self.scratch.shared[first as usize..][..4 * WARP].copy_from_slice(bytemuck::bytes_of(row));
            }
            Store::Global(buffer) if N == 4 && span.is_one_row() => {
                self.out.overlay.write(self.world.global, buffer, first, bytemuck::bytes_of(row));
            }
            store => {
                for lane in each_lane(span.lanes) {
                    self.store_one::<N>(local, store, lane, span.offsets[lane] + skip, row[lane]);
                }
            }
        }
    }

    /// The old value and the new, in shared or local memory.
    #[inline(always)]
    fn update_nearby(
        &mut self,
        local: &mut [Row],
        store: Store,
        lane: usize,
        offset: u32,
        update: &Update,
        [a, b]: [u64; 2],
    ) -> (u64, u64) {
        let old = match update.element_bytes {
            2 => self.load_one::<2>(local, store, lane, offset).into(),
            4 => self.load_one::<4>(local, store, lane, offset).into(),
            _ => {
                join(self.load_one::<4>(local, store, lane, offset), self.load_one::<4>(local, store, lane, offset + 4))
            }
        };
        let new = (update.in_shared)(old, a, b);
        match update.element_bytes {
            2 => self.store_one::<2>(local, store, lane, offset, new as u32),
            4 => self.store_one::<4>(local, store, lane, offset, new as u32),
            _ => (0..2).for_each(|half| {
                self.store_one::<4>(local, store, lane, offset + 4 * half, (new >> (32 * half)) as u32)
            }),
        }
        (old, new)
    }

    fn update(&mut self, warp: &mut Warp, node: &Node<RowId>, access: &Access, update: &Update, span: &Span) {
        let global = self.world.global;
        let bytes = update.element_bytes;
        let registers = &mut warp.registers;
        let width = bytes.div_ceil(4) as usize;
        // Adding zero is a poll in disguise. Only a poll's effect on the schedule depends on what memory held.
        let is_poll = access.is_poll || span.lanes & registers.get(node.ins[2]).nonzero() == 0;
        let is_unseen = node.outs.is_empty() && !is_poll && matches!(span.store, Store::Global(_));
        let deferrable =
            if is_unseen && span.first().is_multiple_of(bytes) { self.out.overlay.deferrable(update) } else { None };
        let mut has_changed = false;
        let mut results: SmallVec<[Row; 2]> = SmallVec::new();
        for (skip, operands) in (0..).step_by(bytes as usize).zip(node.ins[2..].chunks(2 * width)) {
            let row =
                |at: usize| if at % 2 < width { registers.get(operands[at / 2 * width + at % 2]) } else { &Row::ZERO };
            let operands = [0, 1, 2, 3].map(row);
            let (olds, is_changed) = match (span.store, deferrable) {
                (Store::Global(buffer), Some(deferrable)) => update_lanes(span, skip, operands, |_, offset, [a, _]| {
                    self.out.overlay.reduce(global, buffer, offset, deferrable, a);
                    (0, 0)
                }),
                (Store::Global(buffer), None) => update_lanes(span, skip, operands, |_, offset, [a, b]| {
                    self.out.overlay.update(global, buffer, offset, update, a, b)
                }),
                // The commonest, with its store and its size known outside the loop.
                (Store::Shared, _) if bytes == 4 => {
                    let shared = self.scratch.shared.as_mut_slice();
                    let apply = &*update.in_shared;
                    update_lanes(span, skip, operands, |_, offset, [a, b]| {
                        let word = &mut shared[offset as usize..][..4];
                        let old = word_of::<4>(word).into();
                        let new = apply(old, a, b);
                        word.copy_from_slice(&(new as u32).to_le_bytes());
                        (old, new)
                    })
                }
                (store, _) => update_lanes(span, skip, operands, |lane, offset, operands| {
                    self.update_nearby(&mut warp.local, store, lane, offset, update, operands)
                }),
            };
            has_changed |= is_changed;
            results.extend(olds.into_iter().take(width));
        }
        warp.has_polled |= is_poll;
        if has_changed || !is_poll {
            self.note_change(span.store);
        }
        node.outs.iter().zip(&results).for_each(|(&id, row)| deliver(registers, id, row, span.lanes));
    }
}
