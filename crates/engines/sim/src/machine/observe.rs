//! Shows a block's accesses and flows to the checks.

use lanewise_checks::{Flow, Manner, digest};
use lanewise_plan::Event;
use lanewise_ptx::Space;

use super::transfer::Span;
use super::warp::{Group, Warp};
use super::{Block, Halt};
use crate::code::{Access, Motion, Node};
use crate::memory::{Store, Target, window_start};
use crate::rows::{Row, RowId};

impl Block<'_, '_> {
    /// Before the access takes effect.
    #[inline(always)]
    pub(super) fn observe_access(
        &mut self,
        (warp, group): (&Warp, &Group),
        (node, access): (&Node<RowId>, &Access),
        manner: Manner,
        target: &Target,
        span: &Span,
    ) -> Result<(), Halt> {
        let global = self.world.global;
        let peer = if let Store::Peer(rank) = target.store { Some(rank) } else { None };
        let base = if peer.is_some() { window_start(Space::Shared) } else { target.start - u64::from(target.at) };
        let (space, buffer) = match target.store {
            Store::Global(buffer) => (Space::Global, Some(buffer)),
            _ => (target.space, None),
        };
        let is_read_only = buffer.is_some_and(|buffer| !global.buffers[buffer as usize].is_mutable);
        if is_read_only && !access.is_poll {
            return Ok(());
        }
        let mut digests = Row::ZERO;
        if matches!(access.motion, Motion::Store) && space != Space::Local {
            for row in node.ins[2..].iter().map(|&id| warp.registers.get(id)) {
                digests = Row::from_fn(|lane| digest(digests[lane], row[lane]));
            }
        }
        let overlay = &self.out.overlay;
        let blank = buffer.filter(|&buffer| global.buffers[buffer as usize].written.is_some());
        let was_blank =
            |address: u64| blank.map_or(0, |buffer| overlay.blank_bytes(global, buffer, (address - base) as u32));
        let seen = lanewise_checks::Access {
            party: warp.party(group, self.code).only(span.lanes),
            manner,
            space,
            peer,
            bytes: access.bytes,
            base,
            offsets: span.offsets,
            digests: &digests,
            is_read_only,
            was_blank: blank.map(|_| &was_blank as _),
            flow: access.flow.as_ref().map(|flow| (flow, group.calls.len())),
        };
        Ok(self.observer.access(&seen)?)
    }

    /// The node reads two words for each register that the flow needs.
    #[inline(always)]
    pub(super) fn follow(&mut self, warp: &Warp, group: &Group, node: &Node<RowId>, flow: &Flow) {
        if self.observer.follow_if_clean(warp.index, group.lanes, group.calls.len(), flow) {
            return;
        }
        let value =
            |index: usize, lane: usize| Some(warp.registers.value(node.ins.get(2 * index..2 * index + 2)?, lane));
        self.observer.follow(warp.party(group, self.code), group.calls.len(), flow, &value);
    }

    pub(super) fn note(&mut self, warp: &Warp, group: &Group, node: &Node<RowId>, event: Event) {
        self.observer.note(warp.party(group, self.code), event, &|lane| warp.registers.value(&node.ins, lane));
    }

    pub(super) fn renew(&mut self, warp: &Warp, group: &Group, bytes: &std::ops::Range<u32>) {
        let target = Target::local(group.frame.local + bytes.start..group.frame.local + bytes.end);
        self.observer.renew(warp.index, group.lanes, target.start..target.start + u64::from(target.bytes));
    }
}
