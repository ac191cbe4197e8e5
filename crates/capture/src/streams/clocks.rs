//! What CUDA's streams, events and waits order. Where its rules leave a doubt, work counts as ordered.

use std::collections::{BTreeMap, BTreeSet, HashMap};

/// The others count up from the default stream.
pub type Stream = u32;
pub const LEGACY: Stream = 0;

/// One piece of work, by its stream and its count there.
#[derive(Clone, Copy)]
pub struct Tick {
    pub stream: Stream,
    count: u64,
}

/// For each stream, how much of its work is known to be done.
#[derive(Clone, Default)]
pub struct Clock(BTreeMap<Stream, u64>);

impl Clock {
    pub fn has(&self, tick: Tick) -> bool {
        self.0.get(&tick.stream).is_some_and(|&count| count >= tick.count)
    }

    fn join(&mut self, other: &Self) {
        for (&stream, &count) in &other.0 {
            let known = self.0.entry(stream).or_default();
            *known = count.max(*known);
        }
    }
}

#[derive(Default)]
pub struct Clocks {
    /// All of the program's threads count as one.
    pub host: Clock,
    streams: HashMap<Stream, Clock>,
    events: HashMap<u64, Clock>,
    /// These do not take turns with the legacy stream.
    non_blocking: BTreeSet<Stream>,
}

impl Clocks {
    pub fn add_non_blocking(&mut self, stream: Stream) {
        self.non_blocking.insert(stream);
    }

    /// All that the stream's next work comes after.
    fn next(&self, stream: Stream) -> Clock {
        let is_blocking = |stream: &Stream| !self.non_blocking.contains(stream);
        let is_before = |other: &Stream| {
            *other == stream || (stream == LEGACY && is_blocking(other)) || (*other == LEGACY && is_blocking(&stream))
        };
        let mut clock = self.host.clone();
        self.streams.iter().filter(|(other, _)| is_before(other)).for_each(|(_, earlier)| clock.join(earlier));
        clock
    }

    /// Gives the work's tick, and all that it comes after.
    pub fn enqueue(&mut self, stream: Stream) -> (Tick, &Clock) {
        let mut clock = self.next(stream);
        let count = *clock.0.entry(stream).and_modify(|count| *count += 1).or_insert(1);
        (Tick { stream, count }, self.streams.entry(stream).insert_entry(clock).into_mut())
    }

    pub fn record(&mut self, event: u64, stream: Stream) {
        let clock = self.next(stream);
        self.streams.insert(stream, clock.clone());
        self.events.insert(event, clock);
    }

    pub fn make_stream_wait(&mut self, stream: Stream, event: u64) {
        let mut clock = self.next(stream);
        self.events.get(&event).inspect(|recorded| clock.join(recorded));
        self.streams.insert(stream, clock);
    }

    pub fn wait_for_event(&mut self, event: u64) {
        self.events.get(&event).inspect(|recorded| self.host.join(recorded));
    }

    pub fn wait_for_stream(&mut self, stream: Stream) {
        self.host = self.next(stream);
    }

    pub fn wait_for_device(&mut self) {
        self.streams.drain().for_each(|(_, clock)| self.host.join(&clock));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const BLOCKING: Stream = 1;
    const FREE: Stream = 2;

    fn is_ordered(first: Stream, between: impl FnOnce(&mut Clocks), second: Stream) -> bool {
        let mut clocks = Clocks::default();
        clocks.add_non_blocking(FREE);
        let (tick, _) = clocks.enqueue(first);
        between(&mut clocks);
        clocks.enqueue(second).1.has(tick)
    }

    #[test]
    fn streams_events_and_waits_order_work_as_cuda_says() {
        assert!(is_ordered(BLOCKING, |_| {}, LEGACY) && is_ordered(LEGACY, |_| {}, BLOCKING));
        assert!(!is_ordered(FREE, |_| {}, LEGACY) && !is_ordered(LEGACY, |_| {}, FREE));
        assert!(!is_ordered(BLOCKING, |_| {}, 3) && is_ordered(BLOCKING, |clocks| _ = clocks.enqueue(LEGACY), 3));
        assert!(is_ordered(FREE, Clocks::wait_for_device, BLOCKING));
        assert!(is_ordered(FREE, |clocks| clocks.wait_for_stream(FREE), BLOCKING));
        assert!(!is_ordered(FREE, |clocks| clocks.wait_for_stream(LEGACY), BLOCKING));
        let through_event = |recorded_in: Stream| {
            move |clocks: &mut Clocks| {
                clocks.record(7, recorded_in);
                clocks.make_stream_wait(BLOCKING, 7);
            }
        };
        assert!(is_ordered(FREE, through_event(FREE), BLOCKING) && !is_ordered(FREE, through_event(3), BLOCKING));
    }
}
