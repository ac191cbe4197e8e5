//! Shows the observer one step of a walker, with the values that the trace logged for it.

use lanewise_plan::{self as plan, Action, Event, Home, Note, Probe, REFUSED, Site, Slot, Step, Sync, SyncKind};
use lanewise_ptx::{Op, Operand, Space};
use lanewise_trace::{Owner, Position};
use smallvec::SmallVec;

use crate::replay::flags::FlagAccess;
use crate::replay::setting::{Prepared, Setting};
use crate::{Access, Arrival, ExchangeKind, Gathering, Lanes, Party};
use crate::{WARP, digest, each_lane, first_lane};

use super::{Replay, Walker};

/// The kind of memory that an address is in.
#[derive(Clone, Copy, PartialEq)]
struct Ground {
    space: Space,
    /// It began unwritten.
    is_blank: bool,
    is_read_only: bool,
}

impl Replay<'_, '_> {
    /// Follows unwritten values through a step, and into and out of calls. `calls` are those before the step.
    #[inline]
    pub(super) fn follow(&mut self, party: Party, calls: &[Site], pass: u32, &Step { site, ref action }: &Step) {
        let depth = calls.len();
        let info = self.plan[site];
        let prepared = self.prepared(site);
        for flow in prepared.edge.iter().filter(|_| info.step == 0).chain(&prepared.flow) {
            if !self.observer.follow_if_clean(party.warp, party.lanes, depth, flow) {
                self.observer.follow(party, depth, flow, &|_, _| None);
            }
        }
        match action {
            Action::Return => {
                if let Some(flow) = calls.last().and_then(|&call| self.prepared(call).edge.as_ref()) {
                    self.observer.follow(party, depth - 1, flow, &|_, _| None);
                }
            }
            &Action::Probe(Probe::Log { slot, value }) if self.plan[info.segment].steps.start == 0 => {
                self.renew(party, pass, slot, value)
            }
            _ => {}
        }
    }

    /// Says whether the lanes have waited for something.
    pub(super) fn note(&mut self, walker: &Walker, pass: u32, note: &Note) -> bool {
        let party = walker.party();
        let slot = self.prepared(party.place.site).operand;
        let value = |lane: usize| {
            slot.and_then(|slot| self.trace.value(party.thread(lane), slot, pass)).unwrap_or(plan::NO_SIGNAL)
        };
        let has_waited = self.observer.note(party, note.event, &value);
        if let Some(scribe) = &mut self.scribe {
            for lane in each_lane(party.lanes) {
                match note.event {
                    Event::Begin(_) => scribe.begin_copy(
                        party.thread_id(lane),
                        walker.point(),
                        self.observer.flights.batch_of(party.warp, lane),
                    ),
                    Event::End => scribe.end_copy(party.thread_id(lane), walker.point()),
                    _ => {}
                }
            }
        }
        has_waited
    }

    /// A plain access takes effect at once. Says whether this is one to a flag, which waits for its turn.
    pub(super) fn offer_access(&mut self, walker: &Walker, pass: u32, access: &plan::Access) -> bool {
        let party = walker.party();
        let prepared = self.prepared(walker.place.site);
        let mut offered = 0;
        if !self.flags.is_empty() {
            for lane in each_lane(party.lanes) {
                let thread = party.thread(lane);
                match FlagAccess::of(self.trace, thread, pass, access, prepared) {
                    Some(made) => {
                        self.flags.offer(thread, made);
                        offered |= 1 << lane;
                    }
                    None => self.overwrite_flags(thread, pass, access),
                }
            }
        }
        self.waiting[party.warp] |= offered;
        if self.scribe.is_none() {
            self.access(party.only(!offered), walker.calls.len(), pass, access, prepared);
        }
        offered != 0
    }

    fn overwrite_flags(&mut self, thread: u32, pass: u32, access: &plan::Access) {
        let Some(address) = self.trace.value(thread, access.address, pass) else { return };
        let bytes = access.element_bytes();
        for (index, &slot) in (0..).zip(&access.written) {
            let element = address.wrapping_add((index * bytes).into());
            self.flags.overwrite(element, bytes, self.trace.value(thread, slot, pass));
        }
    }

    /// A function logs the address of each of its frames as it begins.
    fn renew(&mut self, party: Party, pass: u32, slot: Slot, logged: lanewise_ptx::Register) {
        let function = &self.plan[self.plan[party.place.site].function];
        let local = function.homes.iter().find_map(|home| match home {
            Home::Memory { symbol, address } if *address == logged => {
                function.locals.iter().find(|local| local.name == *symbol)
            }
            _ => None,
        });
        if let Some((local, start)) = local.zip(self.trace.value(party.witness(0).thread, slot, pass)) {
            self.observer.renew(party.warp, party.lanes, start..start.saturating_add(local.bytes()));
        }
    }

    fn digest(&self, thread: u32, pass: u32, access: &plan::Access) -> u32 {
        let bytes = access.element_bytes();
        access.written.iter().fold(0, |so_far, &slot| match self.trace.value(thread, slot, pass).unwrap_or(0) {
            value if bytes == 8 => digest(digest(so_far, value as u32), (value >> 32) as u32),
            value => digest(so_far, value as u32 & !u32::MAX.unbounded_shl(8 * bytes)),
        })
    }

    fn describe(&self, address: u64) -> Ground {
        let Setting { layout, launch, .. } = self.setting;
        let own = |space| Ground { space, is_blank: true, is_read_only: false };
        if layout.shared_window.contains(&address) {
            return own(Space::Shared);
        } else if layout.local_window.contains(&address) {
            return own(Space::Local);
        }
        match layout.region_at(address).map(|region| &region.owner) {
            Some(&Owner::Allocation(index)) => Ground {
                space: Space::Global,
                is_blank: !launch.allocations[index as usize].is_written,
                is_read_only: self.setting.is_read_only(index),
            },
            owner => Ground { space: Space::Global, is_blank: owner == Some(&Owner::Heap), is_read_only: false },
        }
    }

    pub(super) fn access(&mut self, party: Party, depth: usize, pass: u32, access: &plan::Access, prepared: &Prepared) {
        let (Some(manner), mut offsets, mut digests) = (prepared.manner, [0; WARP], [0; WARP]) else { return };
        let mut parts: SmallVec<[(_, Lanes); 2]> = SmallVec::new();
        let is_sound =
            |address: &u64| address & REFUSED == 0 && access.bytes <= 32 && address.is_multiple_of(access.bytes.into());
        for lane in each_lane(party.lanes) {
            let Some(address) = self.trace.value(party.thread(lane), access.address, pass).filter(is_sound) else {
                continue;
            };
            let peer = self.setting.layout.peer_of(self.setting.launch, address);
            let address = peer.map_or(address, |(_, in_peer)| in_peer);
            offsets[lane] = address as u32;
            digests[lane] = self.digest(party.thread(lane), pass, access);
            let part = (address >> 32 << 32, self.describe(address), peer.map(|(rank, _)| rank));
            match parts.iter_mut().find(|(known, _)| *known == part) {
                Some((_, lanes)) => *lanes |= 1 << lane,
                None => parts.push((part, 1 << lane)),
            }
        }
        for ((base, Ground { space, is_blank, is_read_only }, peer), lanes) in parts {
            // It follows every flow that a check needs.
            _ = self.observer.access(&Access {
                party: party.only(lanes),
                manner,
                space,
                peer,
                bytes: access.bytes,
                base,
                offsets: &offsets,
                digests: &digests,
                is_read_only,
                was_blank: is_blank.then_some(&|_| u8::MAX),
                flow: prepared.flow.as_ref().filter(|_| self.follows_flow).map(|flow| (flow, depth)),
            });
        }
    }

    pub(super) fn sync(
        &mut self,
        party: Party,
        position: Position,
        pass: u32,
        sync @ Sync { instruction, kind, logged }: &Sync,
    ) {
        let trace = self.trace;
        let value = |operand: &Operand, lane: usize| match operand {
            Operand::Int(value) => *value as u32,
            _ => {
                let slot =
                    logged.iter().find(|&&(register, _)| Some(register) == operand.register()).map(|&(_, slot)| slot);
                slot.and_then(|slot| trace.value(party.thread(lane), slot, pass)).unwrap_or(0) as u32
            }
        };
        let warp = party.warp;
        let first = first_lane(party.lanes);
        match kind {
            SyncKind::Fence => {
                if let Op::Fence(fence) = instruction.op() {
                    self.observer.fence(party, fence);
                }
            }
            SyncKind::Team(_) | SyncKind::Cluster { .. } => {
                let Some(gathering) = Gathering::of(kind, self.setting.launch) else { return };
                if let Some(scribe) = self.scribe.as_mut().filter(|_| gathering == Gathering::ClusterWait) {
                    scribe.barrier(party.thread_id(first), position);
                }
                self.observer.gather(party, gathering);
                self.rendezvous.gather(gathering, party);
                self.waiting[warp] |= if gathering.waits() { party.lanes } else { 0 };
            }
            &SyncKind::Barrier { ref id, ref threads, waits } => {
                let is_aligned = matches!(instruction.op(), Op::Barrier(barrier) if barrier.is_aligned);
                let threads = threads.as_ref().map(|threads| value(threads, first)).filter(|&threads| threads != 0);
                if let Some(scribe) = &mut self.scribe
                    && threads.is_none_or(|threads| threads >= trace.n_threads())
                {
                    scribe.barrier(party.thread_id(first), position);
                }
                self.rendezvous.arrive(value(id, first), threads, Arrival { party, waits, is_aligned, votes: 0 });
                if waits { self.waiting[warp] |= party.lanes } else { self.observer.pass_by(party) }
            }
            SyncKind::Warp { mask } => {
                let mut masks = [0; WARP];
                let shuffle = sync.shuffle();
                for lane in each_lane(party.lanes) {
                    masks[lane] = value(mask, lane);
                    self.sources[warp][lane] = match (shuffle, instruction.sources()) {
                        (Some(mode), [_, b, c, ..]) => {
                            Some(mode.source(lane, value(b, lane), value(c, lane)).unwrap_or(lane) as u32)
                        }
                        _ => None,
                    };
                }
                if let Some(scribe) = &mut self.scribe {
                    scribe.offer(party.thread_id(first), position);
                }
                self.observer.offer(party, &masks);
                self.rendezvous.offer(warp, party.lanes, &masks, ExchangeKind::of(instruction));
                self.waiting[warp] |= party.lanes;
            }
        }
    }
}
