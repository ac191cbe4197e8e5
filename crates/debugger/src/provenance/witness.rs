//! Finds in a trace the very pass on which a fault happened. A device knows only the step and the thread.

use lanewise_plan::{REFUSED, Slot};
use lanewise_trace::{Fault, FaultKind, Witness};

use crate::block::{Block, Point};
use crate::provenance::slice::From;
use crate::provenance::slice::inputs;
use crate::thread_id::ThreadId;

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
    let address_at = |point: &Point| block.logged(thread, point.position, access?.address);
    let touches = |point: &Point, address: u64| {
        address_at(point).zip(access).is_some_and(|(start, access)| address.wrapping_sub(start) < access.bytes.into())
    };
    match fault.map(|(fault, place)| (&fault.kind, place)) {
        Some((FaultKind::OutOfBounds { .. } | FaultKind::Misaligned { .. }, _)) if access.is_some() => {
            passes.find(|point| address_at(point).is_some_and(|address| address & REFUSED != 0))
        }
        Some(
            (&FaultKind::Uninitialized { origin: Some((_, address)) }, 1)
            | (&FaultKind::UnwrittenOutput { address, .. }, 0),
        ) => passes.find(|point| touches(point, address)),
        Some((&FaultKind::Race { address, other, .. }, place)) => {
            let rival = if place == 0 { other } else { fault?.0.witness };
            let mut passes = passes.filter(|point| touches(point, address));
            let races = |point: &Point| {
                rival.block == witness.block && is_unordered_with(block, thread, *point, rival, address)
            };
            passes.clone().find(races).or(passes.next())
        }
        Some((FaultKind::Nan, _)) => {
            passes.clone().find(|&point| logs_nan_after(block, thread, point)).or(passes.next())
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
    last_pass.or_else(|| path.len().checked_sub(1).map(end))
}

/// Whether another thread's step touches an address with nothing to order that and this point.
fn is_unordered_with(block: &Block, thread: ThreadId, point: Point, other: Witness, address: u64) -> bool {
    let unordered = block.unordered(thread, point, ThreadId(other.thread));
    let mut touches =
        block.loads_of(ThreadId(other.thread), address).iter().chain(block.writes_to(ThreadId(other.thread), address));
    touches.any(|touch| {
        (touch.thread, touch.point.site) == (ThreadId(other.thread), other.site) && unordered.contains(&touch.point)
    })
}

/// Whether the rest of a step's statement logs bits that would be a NaN.
fn logs_nan_after(block: &Block, thread: ThreadId, point: Point) -> bool {
    let plan = &block.subject.plan;
    let path = block.path(thread);
    let end = block.user_stops(thread, point.position + 1..point.position.saturating_add(256)).next();
    (point.position..end.map_or(path.len().min(point.position.saturating_add(256)), |found| found.0)).any(|position| {
        let slots = plan[path.at(position)].slots.clone().map(Slot);
        slots.filter(|&slot| Point { position, site: plan[slot].site } >= point).any(|slot| {
            // Only a quiet NaN with its sign clear or an empty payload, since small negative integers look like one too.
            match (plan[slot].words, block.logged(thread, position, slot)) {
                (1, Some(bits)) => bits >> 22 == 0x1ff || bits == 0xffc0_0000 || bits & 0xffff == 0x7fff,
                (_, Some(bits)) => bits >> 51 == 0xfff || bits == 0xfff8 << 48,
                (_, None) => false,
            }
        })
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
