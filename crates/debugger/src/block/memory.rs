//! Memory as one thread can know it at one moment. Invents no order between threads: it gives the latest write that
//! happens before the moment, and says when another write could have come instead. Then what the thread itself
//! loads is better knowledge, and comes first.

use lanewise_expr::{Missing, Reading};
use lanewise_plan::AccessKind;
use lanewise_ptx::Space;
use lanewise_trace::{Address, Owner, Position, Region, ThreadId};
use rustc_hash::FxHashMap;

use super::index::WORD_BYTES;
use super::{Block, Point, Touch};

/// Where a word's value comes from.
#[derive(Clone, Copy, Debug)]
pub enum Source {
    Write(Touch),
    Launch,
    /// The writer is not in this trace, but the thread loaded the word here.
    Load(Touch),
}

pub struct Found {
    pub word: u32,
    pub source: Source,
    pub is_unordered: bool,
}

/// How the block's writes to one byte stand to a point of one thread.
#[derive(Default)]
struct Standing {
    /// Each thread's last write that happens before the point.
    earlier: Vec<Touch>,
    /// Whether some write happens neither before nor after it.
    is_unordered: bool,
}

/// The word around `address`, with zero past either end of the region's bytes.
fn word_of(region: &Region, bytes: &[u8], address: Address) -> u32 {
    let first = address - address.byte_in_word();
    let byte = |index: u64| bytes.get((first + index).offset_in(&region.addresses) as usize).copied().unwrap_or(0);
    u32::from_le_bytes([0, 1, 2, 3].map(byte))
}

pub(super) fn may_change(region: &Region) -> bool {
    region.space == Space::Shared || region.after.is_some() || region.owner == Owner::Heap
}

fn by_thread(touches: &[Touch]) -> impl Iterator<Item = &[Touch]> {
    let mut rest = touches;
    std::iter::from_fn(move || {
        let thread = rest.first()?.thread;
        let is_last = rest.last()?.thread == thread;
        rest.split_off(..if is_last { rest.len() } else { rest.partition_point(|touch| touch.thread == thread) })
    })
}

pub(super) fn last_before(touches: &[Touch], address: Address, before: Point) -> Option<Touch> {
    touches[..touches.partition_point(|touch| touch.point < before)]
        .iter()
        .rfind(|touch| touch.covers(address))
        .copied()
}

impl Block {
    /// The bits of a word that a question about `address` is about: all of them unless some write covers only a part.
    fn mask_for(&self, address: Address) -> u32 {
        if self.is_written_whole(ThreadId::FIRST, address) { u32::MAX } else { 0xff << (8 * address.byte_in_word()) }
    }

    /// Up to eight bytes, and whether any of them has an unordered write. Local bytes count only if written from the
    /// position `since` on.
    pub fn read_memory(
        &self,
        thread: ThreadId,
        point: Point,
        address: Address,
        bytes: u64,
        since: Position,
    ) -> Reading<(u64, bool)> {
        let mut value = 0;
        let mut is_unordered = false;
        let mut done = 0;
        while done < bytes {
            let at = address + done;
            let found = self.find(thread, point, at, since)?;
            let is_whole = match found.source {
                Source::Write(touch) | Source::Load(touch) if !touch.covers_word() => false,
                _ => self.is_written_whole(thread, at),
            };
            let mut taken = if is_whole { (WORD_BYTES - at.byte_in_word()).min(bytes - done) } else { 1 };
            if let Some(region) = self.region_at(at) {
                taken = taken.min(region.addresses.end - at.0);
            }
            value |= (u64::from(found.word) >> (8 * at.byte_in_word()) & ((1 << (8 * taken)) - 1)) << (8 * done);
            is_unordered |= found.is_unordered;
            done += taken;
        }
        Ok((value, is_unordered))
    }

    fn written(&self, touch: Touch, is_unordered: bool) -> Reading<Found> {
        Ok(Found {
            word: self.word_written(&touch).ok_or(Missing::NotRecorded)?,
            source: Source::Write(touch),
            is_unordered,
        })
    }

    /// The word that holds the byte at `address`. Only that byte is sure to be right.
    pub fn find(&self, thread: ThreadId, point: Point, address: Address, since: Position) -> Reading<Found> {
        if self.is_local(address) {
            let last = last_before(self.writes_to(thread, address), address, point);
            if self.may_lack_write(
                thread,
                address,
                last.map_or(Position::START, |touch| touch.point.position).max(since),
            ) {
                return Err(Missing::NotRecorded);
            }
            return self
                .written(last.filter(|touch| touch.point.position >= since).ok_or(Missing::NotAssigned)?, false);
        }
        let layout = &self.recording.run.layout;
        let in_peer = layout.peer_of(&self.subject.launch, address.0).map(|(_, in_peer)| in_peer);
        let region = layout.region_at(in_peer.unwrap_or(address.0)).ok_or(Missing::Unreadable(address.0))?;
        if self.is_window() {
            let unchanged = region.bytes_before(&self.subject.launch).filter(|_| self.stays_as_launched(region));
            let launch =
                |bytes| Found { word: word_of(region, bytes, address), source: Source::Launch, is_unordered: false };
            return unchanged
                .map(launch)
                .or_else(|| self.own_knowledge(thread, point, address))
                .ok_or(Missing::NotRecorded);
        }
        let writes = if region.space == Space::Const { &[] } else { self.writes_to(thread, address) };
        if self.is_being_copied(thread, point, writes, address) {
            return Err(Missing::StillCopying);
        }
        let Standing { earlier, is_unordered } = self.standing(thread, point, writes, address);
        let is_shared_with_others = self.other_blocks_wrote(region, writes, address);
        let may_change = may_change(region);
        let own_last = earlier.iter().find(|touch| touch.thread == thread).map(|touch| touch.point);
        let barriers = self.barriers(thread);
        let last_barrier = barriers[..barriers.partition_point(|&barrier| barrier < point.position)].last();
        let is_recent = |since: Point| last_barrier.is_none_or(|&barrier| barrier < since.position);
        let loaded = |load: Touch| {
            let is_unordered = is_shared_with_others || self.standing(thread, load.point, writes, address).is_unordered;
            Some(Found { word: self.word_read(&load)?, source: Source::Load(load), is_unordered })
        };
        let coming_load = || {
            let load = self.statement_load(thread, point, address)?;
            let between =
                |write: &Touch| self.follows(write, thread, point) && self.precedes(write, thread, load.point);
            let at_load = self.standing(thread, load.point, writes, address);
            loaded(load).filter(|_| !at_load.earlier.iter().any(between))
        };
        let past_load = || {
            let load = last_before(self.loads_of(thread, address), address, point)?;
            let is_current =
                is_recent(load.point) && earlier.iter().all(|write| self.precedes(write, thread, load.point));
            loaded(load).filter(|_| is_current)
        };
        let own_load = || coming_load().or_else(past_load);

        match if in_peer.is_some() { Some(true) } else { self.peers_write(region, address) } {
            Some(true) => return coming_load().ok_or(Missing::OtherBlock),
            None => return coming_load().ok_or(Missing::NotRecorded),
            Some(false) => {}
        }
        let has_gap = || !own_last.is_some_and(is_recent) && self.order().has_gap(thread, point);
        if may_change && (self.subject.unseen_write.is_some() || has_gap()) {
            return own_load().ok_or(Missing::NotRecorded);
        }
        if let Some(found) = (is_unordered || is_shared_with_others).then(own_load).flatten() {
            return Ok(found);
        }
        let ordered = match (earlier.is_empty(), region.bytes_before(&self.subject.launch)) {
            (false, _) => match self.latest(thread, point, &earlier, writes, address) {
                Ok(last) if is_shared_with_others && last.thread != thread && self.is_atomic(&last) => {
                    return Err(Missing::OtherBlock);
                }
                Ok(last) => self.written(last, is_unordered || is_shared_with_others)?,
                Err(missing) => return own_load().ok_or(missing),
            },
            (true, _) if is_shared_with_others => return Err(Missing::OtherBlock),
            (true, Some(bytes)) => {
                Found { word: word_of(region, bytes, address), source: Source::Launch, is_unordered }
            }
            (true, None) if region.owner == Owner::Heap => return own_load().ok_or(Missing::NotWritten),
            (true, None) => return Err(Missing::NotWritten),
        };
        // Another block's write leaves no mark where a later one has undone it, but a load shows it.
        let has_others = region.space == Space::Global && may_change && self.subject.launch.grid.count() > 1;
        let differs = |load: &Found| match load.source {
            Source::Load(touch) => (load.word ^ ordered.word) & touch.bits() & self.mask_for(address) != 0,
            _ => false,
        };
        Ok(match has_others.then(coming_load).flatten().filter(differs) {
            Some(load) => Found { is_unordered: true, ..load },
            None => ordered,
        })
    }

    /// Whether a copy into a byte may have begun, with no wait for it that the thread can rely on.
    fn is_being_copied(&self, thread: ThreadId, point: Point, writes: &[Touch], address: Address) -> bool {
        self.order().has_copies()
            && by_thread(writes).any(|theirs| {
                let writer = theirs[0].thread;
                let last = last_before(theirs, address, self.order().unordered(thread, point, writer).end);
                last.is_some_and(|last| self.order().is_in_flight(thread, point, writer, last.point))
            })
    }

    /// Whether an address is in memory that threads share and write.
    pub fn is_contended(&self, address: Address) -> bool {
        self.region_at(address).is_some_and(may_change)
    }

    fn is_atomic(&self, touch: &Touch) -> bool {
        self.access_of(touch).kind == AccessKind::Atomic
    }

    /// Whether an access happens before a point of a thread.
    pub fn precedes(&self, touch: &Touch, thread: ThreadId, point: Point) -> bool {
        touch.point < self.unordered(thread, point, touch.thread).start
    }

    /// Whether an access happens after a point of a thread.
    pub fn follows(&self, touch: &Touch, thread: ThreadId, point: Point) -> bool {
        touch.point >= self.unordered(thread, point, touch.thread).end
    }

    fn standing(&self, thread: ThreadId, point: Point, writes: &[Touch], address: Address) -> Standing {
        let mut standing = Standing::default();
        for theirs in by_thread(writes) {
            let unordered = self.unordered(thread, point, theirs[0].thread);
            let (before, rest) = theirs.split_at(theirs.partition_point(|touch| touch.point < unordered.start));
            standing.earlier.extend(before.iter().rfind(|touch| touch.covers(address)));
            let mut possible = rest.iter().take_while(|touch| touch.point < unordered.end);
            standing.is_unordered |= possible.any(|touch| touch.covers(address));
        }
        standing
    }

    /// Of each thread's last write before the moment, the one that came last.
    fn latest(
        &self,
        thread: ThreadId,
        point: Point,
        lasts: &[Touch],
        writes: &[Touch],
        address: Address,
    ) -> Reading<Touch> {
        let Some(newest) = lasts.iter().max_by_key(|touch| self.time(touch.thread, touch.point)) else {
            return Err(Missing::Unordered);
        };
        // No write happens after the newest, so it is the last unless another is not ordered before it.
        let rivals: Vec<Touch> =
            lasts.iter().filter(|touch| !self.precedes(touch, newest.thread, newest.point)).copied().collect();
        let mask = self.mask_for(address);
        let value = |touch: &Touch| self.word_written(touch).map(|word| word & mask);
        if rivals.iter().all(|touch| value(touch) == value(newest)) {
            return Ok(*newest);
        }
        // Atomics have an order of their own, which begins at the last plain store.
        let before = || writes.iter().filter(|touch| touch.covers(address) && self.precedes(touch, thread, point));
        let store =
            before().filter(|touch| !self.is_atomic(touch)).max_by_key(|touch| self.time(touch.thread, touch.point));
        let is_since_store = |touch: &&Touch| {
            store.is_none_or(|store| *touch != store && !self.precedes(touch, store.thread, store.point))
        };
        let (_, last) = self.chain_ends(before().filter(is_since_store), mask).flatten().ok_or(Missing::Unordered)?;
        rivals.into_iter().find(|touch| value(touch) == Some(last)).ok_or(Missing::Unordered)
    }

    /// Atomics form one chain, each finding what another left. Gives the value before the first and after the last,
    /// or `Some(None)` if those are the same. `None` if the writes are not such a chain.
    fn chain_ends<'a>(&self, atomics: impl Iterator<Item = &'a Touch>, mask: u32) -> Option<Option<(u32, u32)>> {
        let mut surplus: FxHashMap<u32, i64> = FxHashMap::default();
        for touch in atomics {
            *surplus.entry(self.word_read(touch)? & mask).or_default() -= 1;
            *surplus.entry(self.word_written(touch)? & mask).or_default() += 1;
        }
        let uneven: Vec<_> = surplus.into_iter().filter(|&(_, count)| count != 0).collect();
        match uneven[..] {
            [] => Some(None),
            [(first, -1), (last, 1)] | [(last, 1), (first, -1)] => Some(Some((first, last))),
            _ => None,
        }
    }

    /// Whether this block's writes fail to explain how a global word changed.
    fn other_blocks_wrote(&self, region: &Region, writes: &[Touch], address: Address) -> bool {
        let launch = &self.subject.launch;
        if region.space != Space::Global || launch.grid.count() == 1 || writes.is_empty() && region.after.is_none() {
            return false;
        }
        let mask = self.mask_for(address);
        let word = |bytes: Option<&[u8]>| bytes.map(|bytes| word_of(region, bytes, address) & mask);
        let (Some(before), Some(after)) = (word(region.bytes_before(launch)), word(region.bytes_after(launch))) else {
            return false;
        };
        let covering = || writes.iter().filter(|touch| touch.covers(address));
        let Some(first) = covering().next() else { return before != after };
        if covering().all(|touch| self.is_atomic(touch)) {
            return self.chain_ends(covering(), mask) != Some((before != after).then_some((before, after)));
        }
        // A load that came before all of this block's writes shows what an earlier block left.
        let alone = covering().all(|touch| touch.thread == first.thread);
        let first_load = last_before(self.loads_of(first.thread, address), address, first.point).filter(|_| alone);
        let found_changed = first_load
            .and_then(|load| self.word_read(&load).filter(|_| load.covers_word()))
            .is_some_and(|word| word & mask != before);
        let mut lasts = by_thread(writes).filter_map(|theirs| last_before(theirs, address, Point::END));
        found_changed
            || !self.has_partial_threads
                && !lasts.any(|last| self.word_written(&last).is_none_or(|word| word & mask == after))
    }
}
