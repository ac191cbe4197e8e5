//! Finds in a trace the very pass on which a fault happened. A device knows only the step and the thread.

use lanewise_plan::{Action, Probe, Slot};
use lanewise_trace::{Address, Fault, FaultKind, ThreadId, Witness};

use crate::block::{Block, Point};
use crate::provenance::slice::{From, inputs};

/// Only a quiet NaN with its sign clear or an empty payload, since small negative integers look like one too.
fn is_nan(words: u8, bits: u64) -> bool {
    match words {
        1 => bits >> 22 == 0x1ff || bits == 0xffc0_0000 || bits & 0xffff == 0x7fff,
        _ => bits >> 51 == 0xfff || bits == 0xfff8 << 48,
    }
}

/// Of a float, a half, a bfloat16 or a double.
fn is_infinity(words: u8, bits: u64) -> bool {
    match words {
        1 => f32::from_bits(bits as u32).is_infinite() || matches!(bits & !0x8000, 0x7c00 | 0x7f80),
        _ => f64::from_bits(bits).is_infinite(),
    }
}

/// `fault` comes with the index of the witness among its places.
pub fn find_witness(block: &Block, witness: Witness, fault: Option<(&Fault, usize)>) -> Option<Point> {
    let thread = ThreadId(witness.thread);
    let site = witness.site;
    let positions = block.path(thread).positions(block.subject.plan[site].segment);
    if let Some(pass) = witness.pass {
        return positions.get(pass as usize).map(|&position| Point { position, site });
    }
    let has_caller = |point: &Point| {
        witness.caller.is_none_or(|caller| block.callers(thread, *point).any(|call| call.site == caller))
    };
    let mut passes = positions.iter().map(|&position| Point { position, site }).filter(has_caller);
    let access = block.subject.access(site);
    let address_at = |point: &Point| block.accessed(thread, point.position, access?);
    let touches = |point: &Point, address: u64| {
        let layout = &block.recording.run.layout;
        address_at(point)
            .map(|start| layout.in_any_block(&block.subject.launch, start.0))
            .zip(access)
            .is_some_and(|(start, access)| address.wrapping_sub(start) < access.bytes.into())
    };
    match fault.map(|(fault, place)| (&fault.kind, place)) {
        Some((FaultKind::OutOfBounds { .. } | FaultKind::Misaligned { .. }, _)) if access.is_some() => {
            passes.find(|point| address_at(point).is_some_and(|address| address.is_refused()))
        }
        Some(
            (&FaultKind::Uninitialized { origin: Some((_, address)) }, 1)
            | (&FaultKind::UnwrittenOutput { address, .. }, 0)
            | (&FaultKind::Aliased { address, .. } | &FaultKind::Forbidden { address }, _),
        ) => passes.find(|point| touches(point, address)),
        Some((&FaultKind::Race { address, other, .. }, place)) => {
            let rival = if place == 0 { other } else { fault?.0.witness };
            let mut passes = passes.filter(|point| touches(point, address));
            let races = |point: &Point| {
                rival.block == witness.block && is_unordered_with(block, thread, *point, rival, Address(address))
            };
            passes.clone().find(races).or(passes.next())
        }
        Some((&FaultKind::InFlight { address, other: copy, .. }, place)) => {
            let pair = early_access(block, fault?.0.witness, copy, Address(address));
            pair.map(|points| points[place]).or_else(|| passes.find(|point| touches(point, address)))
        }
        Some((&FaultKind::PeerGone { address, .. }, _)) => passes.rfind(|point| touches(point, address)),
        Some((FaultKind::Nan, _)) => {
            passes.clone().find(|&point| logs_after(block, thread, point, is_nan)).or(passes.next())
        }
        Some((FaultKind::Infinity, _)) => {
            passes.clone().find(|&point| logs_after(block, thread, point, is_infinity)).or(passes.next())
        }
        Some((FaultKind::Unmet { .. }, _)) => {
            let Action::Probe(Probe::Require { holds, .. }) = block.subject.plan.step(site).action else {
                return None;
            };
            let slot = block.subject.plan.logged_at(site, holds);
            let fails = |point: &Point| slot.and_then(|slot| block.logged(thread, point.position, slot)) == Some(0);
            passes.clone().find(fails).or(passes.next())
        }
        Some((FaultKind::Uninitialized { .. } | FaultKind::UnwrittenOutput { .. }, _)) => {
            passes.clone().take(4096).find(|&point| unwritten_input(block, thread, point).is_some()).or(passes.next())
        }
        Some((FaultKind::BadWarpMask { .. } | FaultKind::BadFree { .. }, _)) | None => passes.next(),
        Some(_) => passes.next_back(),
    }
}

/// Past the end of a trace, the last pass through the same place is the nearest there is.
pub fn nearest_to(block: &Block, Witness { thread, site, .. }: Witness) -> Option<Point> {
    let path = block.path(ThreadId(thread));
    let last_pass = path.positions(block.subject.plan[site].segment).last().map(|&position| Point { position, site });
    let end = |position| Point { position, site: block.subject.last_site(path.at(position)) };
    last_pass.or_else(|| path.end().previous().map(end))
}

/// Whether another thread's step touches an address with nothing to order that and this point.
fn is_unordered_with(block: &Block, thread: ThreadId, point: Point, other: Witness, address: Address) -> bool {
    let unordered = block.unordered(thread, point, ThreadId(other.thread));
    let mut touches =
        block.loads_of(ThreadId(other.thread), address).iter().chain(block.writes_to(ThreadId(other.thread), address));
    touches.any(|touch| {
        (touch.thread, touch.point.site) == (ThreadId(other.thread), other.site) && unordered.contains(&touch.point)
    })
}

/// The first pass of an access that comes while a copy at its address is in flight, and that pass of the copy.
fn early_access(block: &Block, early: Witness, copy: Witness, address: Address) -> Option<[Point; 2]> {
    let passes = |Witness { thread, site, .. }: Witness| {
        let thread = ThreadId(thread);
        let touches = block.loads_of(thread, address).iter().chain(block.writes_to(thread, address));
        touches.filter(move |touch| (touch.thread, touch.point.site) == (thread, site))
    };
    passes(early).find_map(|access| {
        let begun = passes(copy).filter(|begun| !block.follows(begun, ThreadId(early.thread), access.point));
        let mut steps = begun.map(|begun| begun.point);
        let step = steps.find(|&step| {
            block.order().is_in_flight(ThreadId(early.thread), access.point, ThreadId(copy.thread), step)
        })?;
        Some([access.point, step])
    })
}

/// Whether the rest of a step's statement logs such bits. `is_wanted` also gets their number of words.
fn logs_after(block: &Block, thread: ThreadId, point: Point, is_wanted: fn(u8, u64) -> bool) -> bool {
    let plan = &block.subject.plan;
    let path = block.path(thread);
    let limit = path.end().min(point.position.ahead(256));
    let end = block.user_stops(thread, point.position.next()..limit).next().map_or(limit, |(position, _)| position);
    point.position.until(end).any(|position| {
        let slots = plan[path.at(position)].slots.clone().map(Slot);
        let mut later = slots.filter(|&slot| Point { position, site: plan[slot].site } >= point);
        later.any(|slot| block.logged(thread, position, slot).is_some_and(|bits| is_wanted(plan[slot].words, bits)))
    })
}

/// The name of something never written that a step's operands come from.
pub fn unwritten_input(block: &Block, thread: ThreadId, point: Point) -> Option<String> {
    let mut pending = std::collections::VecDeque::from([(thread, point, 0)]);
    // Only a few copies back: further than that, a name would not be what the line uses.
    for _ in 0..8 {
        let (thread, point, offset) = pending.pop_front()?;
        for input in inputs(block, thread, point, offset).0 {
            match input.from {
                From::Nowhere => return Some(input.name),
                From::Step(thread, point, offset) => pending.push_back((thread, point, offset)),
                _ => {}
            }
        }
    }
    None
}
