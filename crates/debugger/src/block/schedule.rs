//! A warp's lines in one sequence, as a timeline draws them: lanes that are at one line go together, and the sides of
//! a branch come one after the other. It is a picture of the paths, and says nothing of what ran first.

use std::cmp::Reverse;

use lanewise_checks::{Lanes, each_lane, first_lane};
use lanewise_plan::SegmentId;
use lanewise_trace::{Position, ThreadId};

use super::{Block, Point};
use crate::subject::Exit;

/// The timeline's units for one of the block's clock: room for all 32 lanes to go their own ways.
const SCALE: u32 = 32;

/// Some lanes at one of the user's lines.
#[derive(Clone, Copy)]
pub struct Beat {
    pub start: u32,
    pub end: u32,
    pub line: u32,
    pub lanes: Lanes,
}

#[derive(Default)]
pub struct Schedule {
    beats: Vec<Beat>,
    /// For the lanes on each path, the position and the beat of each of its stops.
    paths: Vec<(Lanes, Vec<(Position, u32)>)>,
}

/// Of the lanes' next stops the least goes first, so that those who are behind catch up with the rest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    n_barriers: usize,
    depth: Reverse<u32>,
    segment: SegmentId,
    line: u32,
}

impl Schedule {
    pub fn beat_at(&self, time: u32) -> Option<&Beat> {
        self.beats.get(self.beats.partition_point(|beat| beat.end <= time)).filter(|beat| beat.start <= time)
    }

    fn stops_of(&self, thread: ThreadId) -> &[(Position, u32)] {
        self.paths.iter().find(|(lanes, _)| lanes >> (thread.lane()) & 1 == 1).map_or(&[], |(_, stops)| stops)
    }
}

impl Block {
    fn ranked_stops(&self, thread: ThreadId) -> impl Iterator<Item = (Rank, Position)> {
        let subject = &*self.subject;
        let barriers = self.barriers(thread);
        let mut depth = 0u32;
        self.path(thread).passes().filter_map(move |(position, segment)| {
            let line = subject.plan[segment].stop.map(|stop| subject.plan[stop].line);
            let rank = line.filter(|&line| subject.symbols.is_user(line)).map(|line| Rank {
                n_barriers: barriers.partition_point(|&barrier| barrier < position),
                depth: Reverse(depth),
                segment,
                line: line.number,
            });
            match subject.exits[segment.index()] {
                Exit::Calls => depth += 1,
                Exit::Returns => depth = depth.saturating_sub(1),
                Exit::Stays => {}
            }
            Some((rank?, position))
        })
    }

    /// When a thread leaves one barrier and comes to the next, or to its end.
    fn between_barriers(&self, thread: ThreadId, n_barriers: usize) -> Option<(u32, u32)> {
        let barriers = self.barriers(thread);
        let first = n_barriers.checked_sub(1).map_or(Some(Position::START), |last| Some(barriers.get(last)?.next()))?;
        let last = barriers.get(n_barriers).copied().or(self.path(thread).end().previous())?;
        let time = |position| self.time(thread, Point::start_of(position));
        (first <= last).then(|| (time(first), time(last) + 1))
    }

    fn build_schedule(&self, warp: u32) -> Schedule {
        let thread_of = |lane: usize| ThreadId::in_warp(warp, lane as u32);
        let mut schedule = Schedule::default();
        let mut rest = Lanes::MAX >> (32 * warp + 32).saturating_sub(self.n_threads());
        while rest != 0 {
            let path = self.path_index(thread_of(first_lane(rest)));
            let on_path = each_lane(rest).filter(|&lane| self.path_index(thread_of(lane)) == path);
            let lanes = on_path.fold(0, |lanes, lane| lanes | 1 << lane);
            schedule.paths.push((lanes, Vec::new()));
            rest &= !lanes;
        }
        let threads: Vec<ThreadId> = schedule.paths.iter().map(|&(lanes, _)| thread_of(first_lane(lanes))).collect();
        let mut ahead: Vec<_> = threads.iter().map(|&thread| self.ranked_stops(thread).peekable()).collect();
        let mut intervals: Vec<usize> = Vec::new();
        while let Some(next) = ahead.iter_mut().filter_map(|stops| Some(stops.peek()?.0)).min() {
            let mut beat = Beat { start: 0, end: 0, line: next.line, lanes: 0 };
            for (stops, (lanes, taken)) in ahead.iter_mut().zip(&mut schedule.paths) {
                if let Some((_, position)) = stops.next_if(|&(rank, _)| rank == next) {
                    beat.lanes |= *lanes;
                    taken.push((position, schedule.beats.len() as u32));
                }
            }
            schedule.beats.push(beat);
            intervals.push(next.n_barriers);
        }
        // The beats between two barriers share out the time that the warp's longest path takes there.
        let mut beats = schedule.beats.iter_mut();
        for interval in intervals.chunk_by(PartialEq::eq) {
            let spans = threads.iter().filter_map(|&thread| self.between_barriers(thread, interval[0]));
            let (start, end) = spans.reduce(|all, span| (all.0.min(span.0), all.1.max(span.1))).unwrap_or_default();
            let length = u64::from(end - start) * u64::from(SCALE);
            let time = |index: usize| {
                start.saturating_mul(SCALE).saturating_add((index as u64 * length / interval.len() as u64) as u32)
            };
            for (index, beat) in beats.by_ref().take(interval.len()).enumerate() {
                beat.start = time(index);
                beat.end = time(index + 1);
            }
        }
        schedule
    }

    pub fn schedule(&self, warp: u32) -> &Schedule {
        self.schedules[warp as usize].get_or_init(|| self.build_schedule(warp))
    }

    /// Where on the timeline the user's line is that a thread is in at a position.
    pub fn timeline_time(&self, thread: ThreadId, position: Position) -> u32 {
        let schedule = self.schedule(thread.warp());
        let stops = schedule.stops_of(thread);
        let last = stops.partition_point(|&(stop, _)| stop <= position).saturating_sub(1);
        stops.get(last).map_or(0, |&(_, beat)| schedule.beats[beat as usize].start)
    }

    /// The thread's last stop in the user's code up to a time on the timeline, or else its first.
    pub fn stop_at_time(&self, thread: ThreadId, time: u32) -> Option<Position> {
        let schedule = self.schedule(thread.warp());
        let stops = schedule.stops_of(thread);
        let n_begun = stops.partition_point(|&(_, beat)| schedule.beats[beat as usize].start <= time);
        stops.get(n_begun.saturating_sub(1)).map(|&(position, _)| position)
    }

    /// The timeline's times of the barriers for the whole block, and its length.
    pub fn barrier_times(&self) -> (Vec<u32>, u32) {
        let time = |thread, position| self.time(thread, Point::start_of(position)).saturating_mul(SCALE);
        let busiest = self.threads().max_by_key(|&thread| self.barriers(thread).len()).unwrap_or(ThreadId::FIRST);
        let barriers = self.barriers(busiest).iter().map(|&position| time(busiest, position.next()));
        let ends = self.threads().map(|thread| time(thread, self.path(thread).end()));
        (barriers.collect(), ends.max().unwrap_or(0))
    }
}
