//! Removes the stores to a frame that nothing can read.
//!
//! A temporary has no stated size, so its object often takes in the very cell that holds a reference to it. Such an
//! object would otherwise hold its own address, and stay in memory for ever.

use std::ops::Range;

use lanewise_ptx::Register;

use super::body::{Body, Item, Kind, ObjectId, Role};
use crate::{AccessKind, graph};

/// A load or a store that is sure to stay inside its object.
struct Sure {
    kind: AccessKind,
    object: ObjectId,
    bytes: Range<i64>,
}

fn as_sure(body: &Body, item: &Item) -> Option<Sure> {
    let Kind::Access(guarded) = &item.kind else { return None };
    let spot = guarded.fixed.filter(|&spot| body.is_sure(guarded, spot, item.position))?;
    let bytes = spot.offset..spot.offset + i64::from(guarded.access.bytes);
    Some(Sure { kind: guarded.access.kind, object: spot.object, bytes })
}

pub fn remove(body: &mut Body) {
    let accesses: Vec<Option<Sure>> = body.items.iter().map(|item| as_sure(body, item)).collect();
    let mut pointees: Vec<Vec<ObjectId>> = vec![Vec::new(); body.function.registers.len()];
    let mut loaded: Vec<Vec<Range<i64>>> = vec![Vec::new(); body.objects.len()];
    let mut escaping = Vec::new();
    for (item, access) in body.items.iter().zip(&accesses) {
        match (&item.kind, access) {
            (Kind::Address { to, spot, .. }, _) => pointees[to.index()].push(spot.object),
            (_, Some(load)) if load.kind == AccessKind::Load => loaded[load.object.0].push(load.bytes.clone()),
            (Kind::Access(guarded), None) => escaping.extend(guarded.fixed.map(|spot| spot.object)),
            _ => {}
        }
    }
    loaded.iter_mut().for_each(Vec::dedup);
    let is_unread = |access: &Sure| {
        let overlaps = |load: &Range<i64>| load.start < access.bytes.end && access.bytes.start < load.end;
        access.kind == AccessKind::Store && !loaded[access.object.0].iter().any(overlaps)
    };
    let unread_stores: Vec<Option<ObjectId>> = accesses
        .iter()
        .map(|access| access.as_ref().filter(|access| is_unread(access)).map(|store| store.object))
        .collect();

    // For each object, those whose addresses its unread cells hold. They escape only if it does.
    let mut held: Vec<Vec<ObjectId>> = vec![Vec::new(); body.objects.len()];
    for (item, holder) in body.items.iter_mut().zip(&unread_stores) {
        let reached = holder.map_or(&mut escaping, |holder| &mut held[holder.0]);
        item.kind.visit_registers(&mut |register: &mut Register, role| {
            if role != Role::Written {
                reached.extend(&pointees[register.index()]);
            }
        });
    }
    let mut has_escaped = vec![false; body.objects.len()];
    while let Some(object) = escaping.pop() {
        if !std::mem::replace(&mut has_escaped[object.0], true) {
            escaping.append(&mut held[object.0]);
        }
    }
    let is_kept: Vec<bool> =
        unread_stores.iter().map(|store| store.is_none_or(|object| has_escaped[object.0])).collect();
    graph::keep(&mut body.items, &is_kept);
}
