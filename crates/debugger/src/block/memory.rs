//! Memory as one thread can know it at one moment. Invents no order between threads: it gives the latest write that
//! happens before the moment, and says when another write could have come instead.

use lanewise_expr::{Missing, Reading};
use lanewise_plan::AccessKind;
use lanewise_ptx::Space;
use lanewise_trace::{Ending, Owner, Region};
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

/// The word around `address`, with zero past either end of the region's bytes.
fn word_of(region: &Region, bytes: &[u8], address: u64) -> u32 {
    let first = address - address % WORD_BYTES;
    let byte =
        |index: u64| bytes.get((first + index).wrapping_sub(region.addresses.start) as usize).copied().unwrap_or(0);
    u32::from_le_bytes([0, 1, 2, 3].map(byte))
}

fn by_thread(touches: &[Touch]) -> impl Iterator<Item = &[Touch]> {
    let mut rest = touches;
    std::iter::from_fn(move || {
        let thread = rest.first()?.thread;
        let is_last = rest.last()?.thread == thread;
        rest.split_off(..if is_last { rest.len() } else { rest.partition_point(|touch| touch.thread == thread) })
    })
}

fn last_before(touches: &[Touch], address: u64, before: Point) -> Option<Touch> {
    touches[..touches.partition_point(|touch| touch.point < before)]
        .iter()
        .rfind(|touch| touch.covers(address))
        .copied()
}

impl Block {
    /// The bits of a word that a question about `address` is about: all of them unless some write covers only a part.
    fn mask_for(&self, address: u64) -> u32 {
        if self.is_written_whole(0, address) { u32::MAX } else { 0xff << (8 * (address % WORD_BYTES)) }
    }

    /// Up to eight bytes, and whether any of them has an unordered write. Local bytes count only if written from the
    /// position `since` on.
    pub fn read_memory(&self, thread: u32, point: Point, address: u64, bytes: u64, since: u32) -> Reading<(u64, bool)> {
        let (mut value, mut is_unordered, mut done) = (0, false, 0);
        while done < bytes {
            let at = address.wrapping_add(done);
            let found = self.find(thread, point, at, since)?;
            let is_whole = match found.source {
                Source::Write(touch) | Source::Load(touch) if !touch.covers_word() => false,
                _ => self.is_written_whole(thread, at),
            };
            let mut taken = if is_whole { (WORD_BYTES - at % WORD_BYTES).min(bytes - done) } else { 1 };
            if let Some(region) = self.recording.run.layout.region_at(at) {
                taken = taken.min(region.addresses.end - at);
            }
            value |= (u64::from(found.word) >> (8 * (at % WORD_BYTES)) & ((1 << (8 * taken)) - 1)) << (8 * done);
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
    pub fn find(&self, thread: u32, point: Point, address: u64, since: u32) -> Reading<Found> {
        if self.is_local(address) {
            let last = last_before(self.writes_to(thread, address), address, point);
            return self
                .written(last.filter(|touch| touch.point.position >= since).ok_or(Missing::NotAssigned)?, false);
        }
        let region = self.recording.run.layout.region_at(address).ok_or(Missing::Unreadable(address))?;
        let writes = if region.space == Space::Const { &[] } else { self.writes_to(thread, address) };
        let (mut earlier, mut is_unordered) = (Vec::new(), false);
        for theirs in by_thread(writes) {
            if theirs[0].thread == thread {
                earlier.extend(last_before(theirs, address, point));
                continue;
            }
            let unordered = self.order(thread, point.position, theirs[0].thread).unordered;
            let (before, rest) =
                theirs.split_at(theirs.partition_point(|touch| touch.point.position < unordered.start));
            earlier.extend(before.iter().rfind(|touch| touch.covers(address)));
            let mut possible = rest.iter().take_while(|touch| touch.point.position < unordered.end);
            is_unordered |= possible.any(|touch| touch.covers(address));
        }

        let is_shared_with_others = self.other_blocks_wrote(region, writes, address);
        let may_change = region.space == Space::Shared || region.after.is_some() || region.owner == Owner::Heap;
        let own_last = earlier.iter().find(|touch| touch.thread == thread).map(|touch| touch.point);
        let fresh =
            || own_last.unwrap_or(Point::start_of(0)).max(Point::start_of(self.epoch(thread, point.position).1));
        let own_load = |until: Point| {
            let load =
                last_before(self.loads_of(thread, address), address, until).filter(|load| load.point > fresh())?;
            Some(Found { word: self.word_read(&load)?, source: Source::Load(load), is_unordered })
        };
        let load_of_statement =
            || own_load(point).or_else(|| own_load(self.first_load_in_statement(thread, point, address)?));

        let has_gap = || self.has_gap(thread, point.position) && own_last.is_none_or(|own| own < fresh());
        if may_change && (self.subject.unseen_write.is_some() || has_gap()) {
            return load_of_statement().ok_or(Missing::NotRecorded);
        }
        // What the thread has loaded since is better knowledge than any write that merely happens before.
        if let Some(found) = (is_unordered || is_shared_with_others).then(|| own_load(point)).flatten() {
            return Ok(Found { is_unordered: true, ..found });
        }
        if !earlier.is_empty() {
            let last = self.latest(thread, point, earlier, writes, address);
            return match last {
                Ok(last)
                    if is_shared_with_others
                        && self.access_of(&last).kind == AccessKind::Atomic
                        && last.thread != thread =>
                {
                    load_of_statement().ok_or(Missing::OtherBlock)
                }
                Ok(last) => self.written(last, is_unordered || is_shared_with_others),
                Err(missing) => load_of_statement().ok_or(missing),
            };
        }
        match region.bytes_before(&self.subject.launch) {
            _ if is_shared_with_others => load_of_statement().ok_or(Missing::OtherBlock),
            Some(bytes) => Ok(Found { word: word_of(region, bytes, address), source: Source::Launch, is_unordered }),
            None if is_unordered => load_of_statement().ok_or(Missing::NotWritten),
            None if region.owner == Owner::Heap => load_of_statement().ok_or(Missing::NotWritten),
            None => Err(Missing::NotWritten),
        }
    }

    /// Just after the first load of the address by the statement that the point is in, unless a write comes first.
    fn first_load_in_statement(&self, thread: u32, point: Point, address: u64) -> Option<Point> {
        let load = self.loads_of(thread, address).iter().find(|load| load.point >= point && load.covers(address))?;
        let is_same_statement = self.stops(thread, point.position + 1..load.point.position + 1).next().is_none();
        let overwrites = |write: &Touch| write.thread == thread && (point..load.point).contains(&write.point);
        let after = Point { site: lanewise_plan::Site(load.point.site.0 + 1), ..load.point };
        (is_same_statement && !self.writes_to(thread, address).iter().any(overwrites)).then_some(after)
    }

    /// Whether some thread's trace ends before all that it did before this moment.
    fn has_gap(&self, thread: u32, position: u32) -> bool {
        let is_partial =
            |&other: &u32| other != thread && matches!(self.trace().ending(other), Ending::Cut | Ending::NotTraced);
        self.has_partial_threads
            && self.threads().filter(is_partial).any(|other| self.order(thread, position, other).has_gap)
    }

    /// Of each thread's last write before the moment, the one that came last.
    fn latest(
        &self,
        thread: u32,
        point: Point,
        mut lasts: Vec<Touch>,
        writes: &[Touch],
        address: u64,
    ) -> Reading<Touch> {
        if let [only] = lasts[..] {
            return Ok(only);
        }
        let epoch = |touch: &Touch| self.epoch(touch.thread, touch.point.position).0;
        let newest = lasts.iter().map(epoch).max();
        lasts.retain(|touch| Some(epoch(touch)) == newest);
        if (2..=64).contains(&lasts.len()) {
            let precedes = |first: &Touch, then: &Touch| {
                first.thread != then.thread
                    && first.point.position < self.order(then.thread, then.point.position, first.thread).unordered.start
            };
            lasts = lasts.iter().filter(|first| !lasts.iter().any(|then| precedes(first, then))).copied().collect();
        }
        let (mask, &first) = (self.mask_for(address), lasts.first().ok_or(Missing::Unordered)?);
        let value = |touch: &Touch| self.word_written(touch).map(|word| word & mask);
        if lasts.iter().all(|touch| value(touch) == value(&first)) {
            return Ok(first);
        }
        let happens_before = |touch: &&Touch| match touch.thread == thread {
            true => touch.point < point,
            false => touch.point.position < self.order(thread, point.position, touch.thread).unordered.start,
        };
        let atomics =
            writes.iter().filter(|touch| touch.covers(address) && epoch(touch) == epoch(&first)).filter(happens_before);
        let ends = self.chain_ends(atomics, mask).ok_or(Missing::Unordered)?;
        lasts
            .into_iter()
            .find(|touch| ends.is_some_and(|(_, last)| value(touch) == Some(last)))
            .ok_or(Missing::Unordered)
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
    fn other_blocks_wrote(&self, region: &Region, writes: &[Touch], address: u64) -> bool {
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
        if covering().all(|touch| self.access_of(touch).kind == AccessKind::Atomic) {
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
