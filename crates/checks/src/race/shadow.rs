//! Finds races inside a block, by remembering two reads and two writes of each element that nothing has ordered yet.

use lanewise_trace::FaultKind;
use rustc_hash::FxHashMap;

use super::order::Order;
use super::verdict;
use crate::access::{LINE_BYTES, Touch, as_its_block_knows};
use crate::{Access, Party, Place, Tally, WARP, each_lane};

/// Between barriers, a block's history is dropped whenever it passes this many elements.
const MAX_CELLS: usize = 1 << 20;
const MAX_POSTPONED: usize = 1 << 12;
const MAX_PLACES: usize = 1 << 18;

#[derive(Clone, Copy, Default)]
struct Record {
    time: u32,
    /// From the lowest bit: the thread in 10, the touch in 3, whether it had acquired in 1, and the place's index.
    who: u32,
}

impl Record {
    #[inline(always)]
    fn thread(self) -> u32 {
        self.who & 0x3ff
    }

    #[inline(always)]
    fn touch(self) -> Touch {
        Touch::ALL[self.who as usize >> 10 & 7]
    }

    fn had_acquired(self) -> bool {
        self.who >> 13 & 1 == 1
    }

    fn place(self) -> usize {
        self.who as usize >> 14
    }

    #[inline(always)]
    fn is_known(self, to: Self, order: &Order) -> bool {
        self.time <= order.floor || order.knows(to.thread(), self.thread(), self.time)
    }
}

#[derive(Clone, Copy, Default)]
struct Cell {
    /// The latest first.
    reads: [Record; 2],
    writes: [Record; 2],
    digests: [u32; 2],
}

impl Cell {
    #[inline(always)]
    fn remember(&mut self, new: Record, digest: u32, order: &Order) {
        if new.touch().writes() {
            let keeps_latest = remember(&mut self.writes, new, order);
            self.digests = [digest, self.digests[usize::from(!keeps_latest)]];
        } else {
            remember(&mut self.reads, new, order);
        }
    }
}

/// Keeps the new record, and of the others the one that is hardest to order. Says whether that was the latest.
#[inline(always)]
fn remember(pair: &mut [Record; 2], new: Record, order: &Order) -> bool {
    let [latest, older] = *pair;
    // A plain access races with atomics that another atomic does not, so none of those may take its place.
    let must_stay =
        |earlier: Record| !new.touch().is_plain() && earlier.touch().is_plain() && earlier.time > order.floor;
    let keeps_latest = match (must_stay(latest), must_stay(older)) {
        (true, false) => true,
        (false, true) => false,
        _ => !latest.is_known(new, order) && ((latest.who ^ new.who) & 0x3e0 != 0 || older.is_known(new, order)),
    };
    *pair = [new, if keeps_latest { latest } else { older }];
    keeps_latest
}

/// One line's cells, each for `1 << grain` bytes: as few as the narrowest access to it.
#[derive(Clone, Copy, Default)]
struct Line {
    first_cell: u32,
    grain: u32,
}

/// An access among nothing but reads, or nothing but atomics, since the last barrier. Those cannot race, so they are
/// recorded only if another kind comes.
struct Postponed {
    party: Party,
    stamp: Record,
    acquired: u32,
    bytes: u32,
    base: u64,
    offsets: [u32; WARP],
}

#[derive(Default)]
pub struct Shadow {
    lines: FxHashMap<u64, Line>,
    /// Those from `n_cells` on hold only records that every thread knows of.
    cells: Vec<Cell>,
    n_cells: usize,
    places: Vec<Place>,
    place_indices: FxHashMap<Place, u32>,
    postponed: Vec<Postponed>,
    has_writes: bool,
    has_non_atomics: bool,
    /// Writes up to this time are known to every thread. It lags the order's floor after a barrier for other memory.
    write_floor: u32,
}

impl Shadow {
    /// For when every access so far happens before every later one.
    pub fn forget_ordered(&mut self, order: &Order) {
        self.lines.clear();
        self.postponed.clear();
        self.n_cells = 0;
        self.has_writes = false;
        self.has_non_atomics = false;
        self.write_floor = order.floor;
    }

    /// Comes before a barrier that may not publish this memory's writes, after which they would pass for known.
    pub fn keep_writes(&mut self, order: &Order) {
        if self.has_writes {
            self.record_postponed(order);
        }
    }

    /// For a barrier that does not publish this memory's writes. Its reads are over all the same.
    pub fn forget_reads(&mut self, order: &Order) {
        if !self.has_writes {
            self.forget_ordered(order);
        }
    }

    fn line(&mut self, number: u64, grain: u32) -> Line {
        let known = self.lines.get(&number).copied();
        if let Some(line) = known.filter(|line| line.grain <= grain) {
            return line;
        }
        let first = self.n_cells;
        let count = LINE_BYTES as usize >> grain;
        self.n_cells += count;
        if self.cells.len() < self.n_cells {
            self.cells.resize(self.n_cells, Cell::default());
        }
        if let Some(coarse) = known {
            for index in 0..count {
                self.cells[first + index] = self.cells[coarse.first_cell as usize + (index << grain >> coarse.grain)];
            }
        }
        let line = Line { first_cell: first as u32, grain };
        self.lines.insert(number, line);
        line
    }

    /// Visits each lane's cells, with the lane and its record.
    #[inline(always)]
    fn each_cell(&mut self, access: &Postponed, mut visit: impl FnMut(&mut Cell, usize, Record)) {
        if self.n_cells > MAX_CELLS {
            self.lines.clear();
            self.cells.clear();
            self.n_cells = 0;
        }
        let Postponed { party, stamp, acquired, bytes, base, ref offsets } = *access;
        let place = *self.place_indices.entry(party.place).or_insert_with(|| {
            self.places.push(party.place);
            self.places.len() as u32 - 1
        });
        let mut number = u64::MAX;
        let mut line = Line::default();
        for lane in each_lane(if (place as usize) < MAX_PLACES { party.lanes } else { 0 }) {
            let address = base.wrapping_add(offsets[lane].into());
            if address / LINE_BYTES != number {
                number = address / LINE_BYTES;
                line = self.line(number, bytes.min(4).ilog2());
            }
            let record =
                Record { who: stamp.who | party.thread(lane) | (acquired >> lane & 1) << 13 | place << 14, ..stamp };
            let first = line.first_cell as usize + ((address % LINE_BYTES) as usize >> line.grain);
            for cell in &mut self.cells[first..first + (bytes as usize >> line.grain)] {
                visit(cell, lane, record);
            }
        }
    }

    fn record_postponed(&mut self, order: &Order) {
        let mut postponed = std::mem::take(&mut self.postponed);
        for access in postponed.drain(..) {
            // No verdict on an atomic depends on what it stored.
            self.each_cell(&access, |cell, _, record| cell.remember(record, 0, order));
        }
        self.postponed = postponed;
    }

    #[inline]
    pub fn access(&mut self, access: &Access, touch: Touch, order: &Order, block: u64, faults: &mut Tally) {
        let &Access { party, bytes, base, offsets: &offsets, .. } = access;
        let stamp = Record { time: order.now, who: (touch as u32) << 10 };
        let acquired = order.facts(party.warp).acquired;
        let postponed = Postponed { party, stamp, acquired, bytes, base, offsets };
        self.has_writes |= touch.writes();
        self.has_non_atomics |= !touch.is_atomic();
        if !(self.has_writes && self.has_non_atomics) {
            self.postponed.push(postponed);
            if self.postponed.len() == MAX_POSTPONED {
                self.record_postponed(order);
            }
            return;
        }
        if !self.postponed.is_empty() {
            self.record_postponed(order);
        }
        self.check(access, &postponed, order, block, faults);
    }

    fn check(&mut self, access: &Access, own: &Postponed, order: &Order, block: u64, faults: &mut Tally) {
        let touch = own.stamp.touch();
        // Each distinct race of this access: the first lane in it, the other's record, its certainty, and its lanes.
        let mut races: Vec<(usize, Record, bool, u32)> = Vec::new();
        let mut judge = |lane: usize, record: Record, other: Record, stores_same_value: bool| {
            let Some(is_certain) = verdict(other.touch(), touch, stores_same_value) else { return };
            let is_trusted = order.is_guessed && (other.had_acquired() || record.had_acquired());
            if is_trusted || order.knows(record.thread(), other.thread(), other.time) {
                return;
            }
            match races.iter_mut().find(|race| (race.1.place(), race.2) == (other.place(), is_certain)) {
                Some(race) => race.3 |= 1 << lane,
                None => races.push((lane, other, is_certain, 1 << lane)),
            }
        };
        let floor = order.floor;
        let write_floor = self.write_floor;
        let writes = touch.writes();
        self.each_cell(
            own,
            #[inline(always)]
            |cell, lane, record| {
                let is_open = |other: &Record, floor| other.time > floor && other.thread() != record.thread();
                let others = cell.writes.iter().zip(cell.digests);
                for (other, digest) in others.filter(|(other, _)| is_open(other, write_floor)) {
                    judge(lane, record, *other, digest == access.digests[lane]);
                }
                if writes {
                    cell.reads
                        .iter()
                        .filter(|other| is_open(other, floor))
                        .for_each(|other| judge(lane, record, *other, false));
                }
                cell.remember(record, access.digests[lane], order);
            },
        );
        for (lane, other, is_certain, lanes) in races {
            let other = self.places[other.place()].witness(block, other.thread());
            faults.add_party(
                FaultKind::Race { address: as_its_block_knows(access.address(lane)), other, is_certain },
                block,
                access.party.only(lanes),
            );
        }
    }
}
