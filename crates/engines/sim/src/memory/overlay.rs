//! What a run of blocks has done to mutable global memory, kept apart until every earlier block is committed.
//! It may be committed only if it read no byte that those blocks have written meanwhile.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{Global, LINE_BYTES, byte_mask};
use crate::semantics::Update;

/// Past this many, atomics with no result are treated like any others, so that their log stays small.
const MAX_DEFERRED: usize = 1 << 21;

/// A buffer, and a line's number in it.
type LineKey = (u32, u32);

struct Line {
    key: LineKey,
    bytes: [u8; LINE_BYTES],
    /// The bytes that were read before they were written here.
    read: u128,
    written: u128,
    /// The bytes that atomics with no result have changed.
    reduced: u128,
}

impl Line {
    /// Whether its atomics can be made again on whatever memory holds by then, since nothing saw what they did.
    fn can_defer(&self) -> bool {
        self.reduced & (self.read | self.written) == 0
    }

    /// The bytes whose earlier values mattered.
    fn needed(&self) -> u128 {
        self.read | if self.can_defer() { 0 } else { self.reduced }
    }
}

struct Deferred {
    line: u32,
    start: u8,
    /// An index into the overlay's updates.
    update: u16,
    operand: u64,
}

#[derive(Default)]
pub struct Overlay {
    lines: Vec<Line>,
    index: FxHashMap<LineKey, u32>,
    last: usize,
    deferred: Vec<Deferred>,
    updates: Vec<Update>,
}

/// For each buffer, the first and last line that an overlay read, and that it wrote. Where these show overlays to be
/// independent, as they mostly do, no [`Footprint`] is needed.
#[derive(Default)]
pub struct Extents(Vec<[(u32, u32); 2]>);

impl Extents {
    pub fn may_depend_on(&self, earlier: &Self) -> bool {
        self.0.iter().zip(&earlier.0).any(|([read, _], [_, written])| read.0.max(written.0) <= read.1.min(written.1))
    }
}

/// The bytes that some overlays wrote.
#[derive(Default)]
pub struct Footprint(FxHashMap<LineKey, u128>);

#[inline(always)]
fn apply(bytes: &mut [u8], update: &Update, a: u64, b: u64) -> (u64, u64) {
    fn sized<const N: usize>(bytes: &mut [u8], apply: impl FnOnce(u64) -> u64) -> (u64, u64) {
        let mut word = [0; 8];
        word[..N].copy_from_slice(&bytes[..N]);
        let old = u64::from_le_bytes(word);
        let new = apply(old);
        bytes[..N].copy_from_slice(&new.to_le_bytes()[..N]);
        (old, new)
    }
    let apply = |old| (update.in_global)(old, a, b);
    match update.element_bytes {
        2 => sized::<2>(bytes, apply),
        4 => sized::<4>(bytes, apply),
        _ => sized::<8>(bytes, apply),
    }
}

/// An access never spans two lines, unless its buffer is less aligned than it is; `pieces` cuts those that may.
#[inline(always)]
fn pieces(offset: u32, bytes: usize, mut each: impl FnMut(u32, usize, std::ops::Range<usize>)) {
    let number = offset / LINE_BYTES as u32;
    let start = offset as usize % LINE_BYTES;
    if start + bytes <= LINE_BYTES {
        each(number, start, 0..bytes);
    } else {
        each(number, start, 0..LINE_BYTES - start);
        each(number + 1, 0, LINE_BYTES - start..bytes);
    }
}

impl Overlay {
    #[inline(always)]
    fn line(&mut self, global: &Global, key: LineKey) -> &mut Line {
        if self.lines.get(self.last).is_none_or(|line| line.key != key) {
            self.find(global, key);
        }
        &mut self.lines[self.last]
    }

    fn find(&mut self, global: &Global, key: LineKey) {
        self.last = *self.index.entry(key).or_insert_with(|| {
            let rest = &global.buffers[key.0 as usize].bytes[key.1 as usize * LINE_BYTES..];
            let bytes = rest
                .first_chunk()
                .copied()
                .unwrap_or_else(|| std::array::from_fn(|at| rest.get(at).map_or(0, |&byte| byte)));
            self.lines.push(Line { key, bytes, read: 0, written: 0, reduced: 0 });
            self.lines.len() as u32 - 1
        }) as usize;
    }

    /// At most a line's worth of bytes.
    #[inline(always)]
    pub fn read(&mut self, global: &Global, buffer: u32, offset: u32, into: &mut [u8]) {
        pieces(
            offset,
            into.len(),
            #[inline(always)]
            |number, start, part| {
                let line = self.line(global, (buffer, number));
                line.read |= byte_mask(start, part.len()) & !line.written;
                into[part.clone()].copy_from_slice(&line.bytes[start..start + part.len()]);
            },
        );
    }

    #[inline(always)]
    pub fn write(&mut self, global: &Global, buffer: u32, offset: u32, from: &[u8]) {
        pieces(
            offset,
            from.len(),
            #[inline(always)]
            |number, start, part| {
                let line = self.line(global, (buffer, number));
                line.written |= byte_mask(start, part.len());
                line.bytes[start..start + part.len()].copy_from_slice(&from[part]);
            },
        );
    }

    /// The old value and the new.
    pub fn update(&mut self, global: &Global, buffer: u32, offset: u32, update: &Update, a: u64, b: u64) -> (u64, u64) {
        let bytes = &mut [0; 8][..update.element_bytes as usize];
        self.read(global, buffer, offset, bytes);
        let values = apply(bytes, update, a, b);
        self.write(global, buffer, offset, bytes);
        values
    }

    /// Names an update for [`Self::reduce`], while there is room to defer more.
    pub fn deferrable(&mut self, update: &Update) -> Option<u16> {
        let known = self.updates.iter().position(|known| Arc::ptr_eq(&known.in_global, &update.in_global));
        let index = known.unwrap_or_else(|| {
            self.updates.push(update.clone());
            self.updates.len() - 1
        });
        index.try_into().ok().filter(|_| self.deferred.len() < MAX_DEFERRED)
    }

    /// An atomic of one operand whose result nobody reads. The offset is a multiple of its size.
    #[inline(always)]
    pub fn reduce(&mut self, global: &Global, buffer: u32, offset: u32, update: u16, operand: u64) {
        self.line(global, (buffer, offset / LINE_BYTES as u32));
        let line = &mut self.lines[self.last];
        let start = offset as usize % LINE_BYTES;
        let own = &self.updates[usize::from(update)];
        line.reduced |= byte_mask(start, own.element_bytes as usize);
        apply(&mut line.bytes[start..], own, operand, 0);
        self.deferred.push(Deferred { line: self.last as u32, start: start as u8, update, operand });
    }

    /// A bit for each of up to eight bytes of a line that nothing so far has written.
    pub fn blank_bytes(&self, global: &Global, buffer: u32, offset: u32) -> u8 {
        let number = offset / LINE_BYTES as u32;
        let own = self.index.get(&(buffer, number)).map(|&index| &self.lines[index as usize]);
        let before =
            global.buffers[buffer as usize].written.as_ref().map_or(u128::MAX, |written| written[number as usize]);
        (!(before | own.map_or(0, |line| line.written | line.reduced)) >> (offset as usize % LINE_BYTES)) as u8
    }

    pub fn extents(&self) -> Extents {
        let mut extents = Extents::default();
        for line in &self.lines {
            let buffer = line.key.0 as usize;
            let number = line.key.1;
            extents.0.resize(extents.0.len().max(buffer + 1), [(u32::MAX, 0); 2]);
            for (own, bytes) in extents.0[buffer].iter_mut().zip([line.needed(), line.written | line.reduced]) {
                *own = if bytes == 0 { *own } else { (own.0.min(number), own.1.max(number)) };
            }
        }
        extents
    }

    pub fn depends_on(&self, earlier: &Footprint) -> bool {
        self.lines.iter().any(|line| {
            let read = line.needed();
            read != 0 && earlier.0.get(&line.key).is_some_and(|written| written & read != 0)
        })
    }

    pub fn add_writes_to(&self, footprint: &mut Footprint) {
        for line in self.lines.iter().filter(|line| line.written | line.reduced != 0) {
            *footprint.0.entry(line.key).or_default() |= line.written | line.reduced;
        }
    }

    pub fn commit(&self, global: &mut Global) {
        for line in self.lines.iter().filter(|line| line.written | line.reduced != 0) {
            let buffer = &mut global.buffers[line.key.0 as usize];
            let number = line.key.1 as usize;
            if let Some(written) = &mut buffer.written {
                written[number] |= line.written | line.reduced;
            }
            let rest = &mut buffer.bytes.to_mut()[number * LINE_BYTES..];
            let mut changed = line.written | if line.can_defer() { 0 } else { line.reduced };
            while changed != 0 {
                let start = changed.trailing_zeros() as usize;
                let bytes = (changed >> start).trailing_ones() as usize;
                rest[start..start + bytes].copy_from_slice(&line.bytes[start..start + bytes]);
                changed ^= byte_mask(start, bytes);
            }
        }
        for deferred in &self.deferred {
            let line = &self.lines[deferred.line as usize];
            if line.can_defer() {
                let start = line.key.1 as usize * LINE_BYTES + usize::from(deferred.start);
                let bytes = &mut global.buffers[line.key.0 as usize].bytes.to_mut()[start..];
                apply(bytes, &self.updates[usize::from(deferred.update)], deferred.operand, 0);
            }
        }
    }
}
