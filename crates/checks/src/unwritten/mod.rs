//! Follows values that nobody wrote, bit by bit. Copying one is no fault, since structs have padding. Branching on
//! one is, and so is using it as an address, or storing to global memory what arithmetic has made of it.
//! A store to global memory with no written bit in it is worth a warning.

mod flow;
mod memory;
mod registers;
mod rules;

use lanewise_plan::AccessKind;
use lanewise_ptx::Space;
use lanewise_trace::{Checks, FaultKind};

use crate::{Access, Exchange, Lanes, Party, Place, Tally, WARP, each_lane};
pub use flow::Flow;
use flow::{Cell, Rule, ones};
use memory::Memory;
use registers::Registers;

/// A thread of the block at a place.
type Spot = (Place, u32);

#[derive(Clone, Copy, Debug, Default)]
enum Origin {
    #[default]
    Register,
    Load(Spot, u64),
    /// A shuffle from a lane that took no part.
    Shuffle(Spot, Exchange, u32),
}

/// Which bits of a value are unwritten, and the story of one of them.
#[derive(Clone, Copy, Debug, Default)]
struct Mark {
    bits: u64,
    origin: Origin,
    first_use: Option<Spot>,
    /// A library read it from its own scratch. Scans and partial tiles compute with such values, and drop the results.
    is_librarys: bool,
}

impl Mark {
    fn with(self, bits: u64) -> Self {
        Self { bits, ..self }
    }

    fn join(self, other: Self) -> Self {
        if self.bits == 0 { other } else { self.with(self.bits | other.bits) }
    }

    /// What arithmetic makes of it.
    fn used(self, spot: Spot, bits: u64) -> Self {
        Self { bits: if self.bits == 0 { 0 } else { bits }, first_use: self.first_use.or(Some(spot)), ..self }
    }
}

/// A lane that waits at a shuffle: its value's mark, and where its result goes.
type Offer = (Mark, Place, Option<(usize, Cell)>);

#[derive(Default)]
pub struct Unwritten {
    block: u64,
    checks: Checks,
    pub memory: Memory,
    warps: Vec<Registers>,
    offers: Vec<[Offer; WARP]>,
}

impl Unwritten {
    pub fn begin(&mut self, block: u64, n_threads: u32, checks: Checks) {
        (self.block, self.checks) = (block, checks);
        self.memory.clear();
        self.warps.resize_with((n_threads as usize).div_ceil(WARP), Registers::default);
        self.offers.resize_with(self.warps.len(), Default::default);
    }

    fn report(&self, mark: Mark, spot: Spot, faults: &mut Tally) {
        let witness = |(place, thread): Spot| place.witness(self.block, thread);
        let user = witness(mark.first_use.unwrap_or(spot));
        match mark.origin {
            Origin::Shuffle(shuffle, Exchange { mask, present, .. }, source) if self.checks.sync => {
                faults.add_one(FaultKind::BadWarpMask { mask, present, source: Some(source) }, witness(shuffle));
            }
            Origin::Register if self.checks.uninitialized => {
                faults.add_one(FaultKind::Uninitialized { origin: None }, user)
            }
            Origin::Load(load, address) if self.checks.uninitialized => {
                faults.add_one(FaultKind::Uninitialized { origin: Some((witness(load), address)) }, user);
            }
            _ => {}
        }
    }

    #[inline(always)]
    pub fn follow_if_clean(&mut self, warp: usize, lanes: Lanes, depth: usize, flow: &Flow) -> bool {
        let registers = &mut self.warps[warp];
        let is_marked = |cells: &[Cell]| cells.iter().any(|&cell| registers.marked(depth, cell) & lanes != 0);
        if matches!(flow.rule, Rule::Begin(_) | Rule::Shuffle(_)) || is_marked(&flow.reads) || is_marked(&flow.decisive)
        {
            return false;
        }
        flow.writes.iter().for_each(|&cell| registers.clean(depth, cell, lanes));
        true
    }

    /// `value` gives a lane's value of the register at an index of the flow's `needs`.
    #[inline]
    pub fn follow(
        &mut self,
        party: Party,
        depth: usize,
        flow: &Flow,
        value: &dyn Fn(usize, usize) -> Option<u64>,
        faults: &mut Tally,
    ) {
        for &cell in &flow.decisive {
            for lane in each_lane(self.warps[party.warp].marked(depth, cell) & party.lanes) {
                let mark = self.warps[party.warp].get(depth, cell, lane, flow.is_librarys);
                let is_address = matches!(flow.rule, Rule::Access { .. });
                if is_address || !mark.is_librarys {
                    self.report(mark, (party.place, party.thread(lane)), faults);
                }
            }
        }
        let registers = &mut self.warps[party.warp];
        match flow.rule {
            Rule::Begin(ref cells) => return registers.unassign(depth, cells.clone(), party.lanes),
            Rule::Shuffle(source) => {
                for lane in each_lane(party.lanes) {
                    let mark =
                        source.map(|cell| registers.get(depth, cell, lane, flow.is_librarys)).unwrap_or_default();
                    self.offers[party.warp][lane] = (mark, party.place, flow.writes.first().map(|&cell| (depth, cell)));
                }
            }
            _ => {}
        }
        let marked = flow.reads.iter().fold(0, |marked, &cell| marked | registers.marked(depth, cell)) & party.lanes;
        let mut results = Vec::new();
        for lane in each_lane(marked) {
            let get = |cell| registers.get(depth, cell, lane, flow.is_librarys);
            let spot = (party.place, party.thread(lane));
            results.clear();
            results
                .extend(flow.writes.iter().map(|&to| evaluate(&flow.rule, to, spot, get, |index| value(index, lane))));
            flow.writes.iter().zip(&results).for_each(|(&to, &mark)| registers.set(depth, to, lane, mark));
        }
        flow.writes.iter().for_each(|&cell| registers.clean(depth, cell, party.lanes & !marked));
    }

    pub fn shuffle(&mut self, warp: usize, exchange: Exchange, sources: &[u32; WARP]) {
        for lane in each_lane(exchange.present) {
            let (source, (_, place, Some((depth, cell)))) = (sources[lane] % 32, self.offers[warp][lane]) else {
                continue;
            };
            let origin = Origin::Shuffle((place, (warp * WARP + lane) as u32), exchange, source);
            let mark = match exchange.present >> source & 1 {
                1 => self.offers[warp][source as usize].0,
                _ => Mark { bits: ones(32), origin, ..Mark::default() },
            };
            self.warps[warp].set(depth, cell, lane, mark);
        }
    }

    /// Comes after the step's flow has been followed. `trusted` lanes are taken to read only written bytes.
    #[inline]
    pub fn access(&mut self, access: &Access, flow: &Flow, depth: usize, trusted: Lanes, faults: &mut Tally) {
        let Rule::Access { loaded, stored, element_bytes, combines } = &flow.rule else { return };
        let party = access.party;
        let element_bytes = *element_bytes;
        let mut marked =
            stored.iter().flatten().fold(0, |marked, &cell| marked | self.warps[party.warp].marked(depth, cell));
        let reads = self.checks.uninitialized && !loaded.is_empty() && !self.memory.is_surely_written(access);
        if reads {
            marked |= !trusted;
        }
        let mut left = Vec::new();
        for lane in each_lane(marked & party.lanes) {
            let spot = (party.place, party.thread(lane));
            let n_left = left.len();
            for index in 0..loaded.len().max(stored.len()) {
                let address = access.address(lane) + (index as u64) * u64::from(element_bytes);
                let bits = ones(8 * element_bytes);
                let is_read = reads && trusted >> lane & 1 == 0;
                let old = if is_read {
                    self.memory.mark(access, lane, address, element_bytes.min(8))
                } else {
                    Mark::default()
                };
                let given = stored
                    .get(index)
                    .copied()
                    .flatten()
                    .map(|cell| self.warps[party.warp].get(depth, cell, lane, flow.is_librarys));
                let mut new = given.map(|mark| mark.with(mark.bits & bits)).unwrap_or_default();
                if let Some(&Some(cell)) = loaded.get(index) {
                    self.warps[party.warp].set(depth, cell, lane, old);
                }
                if *combines {
                    new = old.join(new).used(spot, bits);
                }
                if access.space == Space::Global && new.is_librarys && flow.is_librarys {
                    continue;
                }
                let is_result = new.first_use.is_some() || matches!(new.origin, Origin::Shuffle(..));
                if new.bits != 0 && access.space == Space::Global && is_result {
                    self.report(new, spot, faults);
                } else if new.bits != 0 {
                    left.push((lane, address, new));
                }
            }
            let n_blank = left[n_left..].iter().filter(|(.., mark)| mark.bits == ones(8 * element_bytes)).count();
            if access.space == Space::Global && self.checks.uninitialized && n_blank > 0 && n_blank == stored.len() {
                let (witness, (_, address, mark)) =
                    (|(place, thread): Spot| place.witness(self.block, thread), left[n_left]);
                let load = if let Origin::Load(load, _) = mark.origin { Some(witness(load)) } else { None };
                faults.add_one(FaultKind::UnwrittenOutput { address, load }, witness(spot));
            }
        }
        if access.manner.kind != AccessKind::Load {
            self.memory.write(access);
        }
        left.into_iter().for_each(|(lane, address, mark)| self.memory.leave(access, lane, address, mark));
    }
}

/// The mark that a rule gives to one of the cells that it writes.
fn evaluate(
    rule: &Rule,
    to: Cell,
    spot: Spot,
    get: impl Fn(Cell) -> Mark,
    value: impl Fn(usize) -> Option<u64>,
) -> Mark {
    let part = |cell: Cell, mask: u64| {
        let mark = get(cell);
        mark.with(mark.bits & mask)
    };
    match *rule {
        Rule::Begin(_) | Rule::Clean | Rule::Shuffle(_) | Rule::Access { .. } => Mark::default(),
        Rule::Copy(ref pieces) => pieces.iter().filter(|piece| piece.to == to).fold(Mark::default(), |mark, piece| {
            let own = part(piece.from, piece.mask);
            mark.join(own.with(own.bits.rotate_left(piece.rotation)))
        }),
        Rule::Compute { ref sources, bits, is_paired } => {
            let mark = sources.iter().fold(Mark::default(), |mark, &(cell, mask)| mark.join(part(cell, mask)));
            let halves = [0xffff, 0xffff << 16].into_iter().filter(|half| mark.bits & half != 0);
            mark.used(spot, if is_paired { halves.sum() } else { bits })
        }
        Rule::Mask { sources, is_and, is_predicate } => {
            let passed_by = |index: usize| {
                let known = value(index).map(|value| if is_and { value } else { !value });
                known.unwrap_or(if is_and || is_predicate { 0 } else { u64::MAX }) | get(sources[index]).bits
            };
            let mark = part(sources[0], passed_by(1)).join(part(sources[1], passed_by(0)));
            mark.with(mark.bits & if is_predicate { 1 } else { u64::MAX })
        }
        Rule::Shift { source, is_left, bits } => {
            let mark = part(source, bits);
            let by = value(0).map_or(u32::MAX, |by| by as u32);
            mark.with(bits & if is_left { mark.bits.unbounded_shl(by) } else { mark.bits.unbounded_shr(by) })
        }
        Rule::Select { choices, predicate } => {
            let [first, second] = choices.map(|choice| choice.map(&get).unwrap_or_default());
            match value(0) {
                _ if get(predicate).bits != 0 => get(predicate).used(spot, u64::MAX),
                Some(0) => second,
                Some(_) => first,
                None => first.with(first.bits & second.bits),
            }
        }
    }
}
