//! Writes a process's steps into its history, and finds races between those in different streams. Steps come in the
//! order of the calls, so each is held against the earlier ones that nothing orders it after.

mod clocks;
mod footprint;
mod rows;

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use lanewise_launch::{BufferUse, ProgramStep, RaceSide, StepWork, StreamRace};

use self::clocks::{Clocks, Tick};
pub use self::clocks::{LEGACY, Stream};
use self::footprint::Touch;
pub use self::footprint::{Footprint, Side, Verb};
pub use self::rows::Rows;
use crate::shared::Shared;

/// So many unfinished steps are held, with so much memory.
const MAX_HELD: usize = 256;
const MAX_HELD_BYTES: usize = 256 << 20;
/// Comparing may take this long, and then as long again as the program itself.
const FREE_TIME: Duration = Duration::from_secs(5);

struct Unfinished {
    step: ProgramStep,
    tick: Tick,
    /// Absent where it is not known, or was let go.
    footprint: Option<Footprint>,
}

pub struct Streams {
    clocks: Clocks,
    /// The stream of the work that the program sends. `None` for the runtime's own copies.
    current: Option<Stream>,
    /// The steps that the host has not waited for.
    unfinished: VecDeque<Unfinished>,
    /// The kinds of step that have raced, in the order of this process's races.
    raced: Vec<([String; 2], usize)>,
    is_lost: bool,
    begun: Instant,
    spent: Duration,
}

impl Unfinished {
    /// Steps of one kind race in the same way, pass after pass of the program's loop.
    fn kind(&self) -> String {
        match &self.step.work {
            StepWork::Launch { kernel, .. } => kernel.clone(),
            other => format!("{other:?}"),
        }
    }

    fn side(&self, Touch { verb, place, .. }: Touch) -> RaceSide {
        let stream = match self.tick.stream {
            LEGACY => "the default stream".to_owned(),
            number => format!("stream {number}"),
        };
        RaceSide {
            step: self.step.number,
            title: format!("{} in {stream}", self.step.title()),
            verb: verb.word().to_owned(),
            place,
        }
    }
}

/// `None` where the two may or may not race.
type Verdict = Option<Option<StreamRace>>;

impl Streams {
    pub fn new() -> Self {
        Self {
            clocks: Clocks::default(),
            current: Some(LEGACY),
            unfinished: VecDeque::new(),
            raced: Vec::new(),
            is_lost: false,
            begun: Instant::now(),
            spent: Duration::ZERO,
        }
    }

    /// As `note` sends it, in `native/runtime/state.hpp` and in `native/cuda/steps.h`.
    pub fn hear(&mut self, news: &str, [stream, event]: [u64; 2]) -> Result<()> {
        let stream = stream as Stream;
        match news {
            "non-blocking" => self.clocks.add_non_blocking(stream),
            "work" => self.current = Some(stream),
            "aside" => self.current = None,
            "record" => self.clocks.record(event, stream),
            "stream waits" => self.clocks.make_stream_wait(stream, event),
            "event done" => self.clocks.wait_for_event(event),
            "stream done" => self.clocks.wait_for_stream(stream),
            "device done" => self.clocks.wait_for_device(),
            _ => bail!("the program sent an unknown note, `{news}`"),
        }
        self.unfinished.retain(|step| !self.clocks.host.has(step.tick));
        Ok(())
    }

    /// A copy to pageable memory has finished when its call returns.
    pub fn wait_for_current(&mut self) {
        self.current.inspect(|&stream| self.clocks.wait_for_stream(stream));
    }

    fn compare(&self, earlier: &Unfinished, later: &Unfinished, shared: &Shared) -> Verdict {
        let first = earlier.footprint.as_ref()?;
        let second = later.footprint.as_ref()?;
        for (writer, other, is_reversed) in [(first, second, false), (second, first, true)] {
            for address in writer.written_within_reach_of(other) {
                (2 * self.spent < 2 * FREE_TIME + self.begun.elapsed()).then_some(())?;
                let Some(mut touches) = writer.clash_with(other, address, shared.host).ok()? else { continue };
                if is_reversed {
                    touches.reverse();
                }
                let name = second.name_of(address).or(first.name_of(address));
                let buffer = name.map_or(format!("the allocation at {address:#x}"), |name| format!("`{name}`"));
                let what = format!("byte {} of {buffer}", touches[0].address - address);
                let [first, second] = touches;
                return Some(Some(StreamRace { what, sides: [earlier.side(first), later.side(second)], count: 1 }));
            }
        }
        Some(None)
    }

    /// A copy, a memset or a free. Plain host memory is no side.
    pub fn add_transfer(&mut self, work: StepWork, sides: Vec<Side>, shared: &Shared) {
        let Some(stream) = self.current else { return };
        if let [from, to] = &sides[..] {
            shared.ledger().feeders.follow_copy(from.extent.start, to.extent.start);
        }
        let uses = sides.iter().map(Side::as_use).collect();
        let step = shared.ledger().chronicle.add(work, Some(stream), Some(uses)).clone();
        self.add(step, Some(Footprint::Known(sides)), shared);
    }

    /// Work whose bytes are not known.
    pub fn add_unknown(&mut self, work: StepWork, shared: &Shared) {
        let step = shared.ledger().chronicle.add(work, self.current, None).clone();
        self.add(step, None, shared);
    }

    /// `step` is the number that the history gave the launch when it was called. One that has none still takes its turn.
    pub fn add_launch(&mut self, step: u64, footprint: Option<Footprint>, shared: &Shared) {
        let uses = footprint.as_ref().and_then(Footprint::launch_uses);
        let step = shared.ledger().chronicle.describe(step, self.current, uses);
        match (step, self.current) {
            (Some(step), _) => self.add(step, footprint, shared),
            (None, Some(stream)) => _ = self.clocks.enqueue(stream),
            (None, None) => {}
        }
    }

    /// The driver gives addresses out again only when it is safe, so what touched them before cannot race any more.
    pub fn add_allocation(&mut self, address: u64, bytes: u64, shared: &Shared) {
        let addresses = address..address + bytes;
        self.unfinished.retain(|step| !step.footprint.as_ref().is_some_and(|touched| touched.overlaps(&addresses)));
        shared.ledger().chronicle.add(StepWork::Allocate, None, Some(vec![BufferUse::of(address, bytes)]));
    }

    /// For a program that orders its streams in a way that lanewise cannot follow. No step is compared from then on.
    pub fn lose_track(&mut self) {
        self.is_lost = true;
    }

    /// For a step of the current stream.
    fn add(&mut self, step: ProgramStep, footprint: Option<Footprint>, shared: &Shared) {
        let Some(stream) = self.current else { return };
        let (tick, after) = self.clocks.enqueue(stream);
        let after = after.clone();
        let later = Unfinished { step, tick, footprint: footprint.filter(|_| !self.is_lost) };
        let mut is_unchecked = false;
        for earlier in self.unfinished.iter().filter(|earlier| !after.has(earlier.tick)) {
            let begun = Instant::now();
            let verdict = self.compare(earlier, &later, shared);
            self.spent += begun.elapsed();
            is_unchecked |= verdict.is_none();
            let Some(race) = verdict.flatten() else { continue };
            let kinds = [earlier.kind(), later.kind()];
            let races = &mut shared.ledger().chronicle.races;
            match self.raced.iter().find(|(known, _)| *known == kinds) {
                Some(&(_, index)) => races[index].count += 1,
                None => {
                    self.raced.push((kinds, races.len()));
                    races.push(race);
                }
            }
        }
        shared.ledger().chronicle.n_unchecked += u64::from(is_unchecked);
        self.unfinished.push_back(later);
        self.let_go();
    }

    /// The oldest steps go first. Each stream's last stays, with no footprint, so that what is not checked is counted.
    fn let_go(&mut self) {
        let mut bytes = 0;
        let mut streams = Vec::new();
        for index in (0..self.unfinished.len()).rev() {
            let is_recent = self.unfinished.len() - index <= MAX_HELD;
            let step = &mut self.unfinished[index];
            bytes += step.footprint.as_ref().map_or(0, Footprint::held_bytes);
            if is_recent && bytes <= MAX_HELD_BYTES && step.footprint.is_some() {
                continue;
            }
            step.footprint = None;
            if streams.contains(&step.tick.stream) {
                self.unfinished.remove(index);
            } else {
                streams.push(step.tick.stream);
            }
        }
    }
}
