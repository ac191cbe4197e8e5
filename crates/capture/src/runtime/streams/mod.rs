//! Finds races between steps in different streams. The runtime does all work in the order of the calls, so each step is
//! held against the earlier ones that nothing orders it after.

mod clocks;
mod footprint;

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use lanewise_launch::{ProgramStep, RaceSide, StepWork, StreamRace};

use self::clocks::{Clocks, Stream, Tick};
use self::footprint::Touch;
pub use self::footprint::{Footprint, Side, Verb};
use crate::shared::Shared;

/// So many unfinished steps are held, with so much memory.
const MAX_HELD: usize = 256;
const MAX_HELD_BYTES: usize = 256 << 20;
/// Comparing may take this long, and then as long again as the program itself.
const FREE_TIME: Duration = Duration::from_secs(10);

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
            clocks::LEGACY => "the default stream".to_owned(),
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
            current: Some(clocks::LEGACY),
            unfinished: VecDeque::new(),
            raced: Vec::new(),
            begun: Instant::now(),
            spent: Duration::ZERO,
        }
    }

    pub fn current(&self) -> Option<Stream> {
        self.current
    }

    /// As `note` in `native/runtime/state.hpp` sends it.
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
            _ => bail!("the runtime sent an unknown note, `{news}`"),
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

    /// For a step of the current stream that has just been done.
    pub fn add(&mut self, step: ProgramStep, footprint: Option<Footprint>, shared: &Shared) {
        let Some(stream) = self.current else { return };
        let (tick, after) = self.clocks.enqueue(stream);
        let after = after.clone();
        let later = Unfinished { step, tick, footprint };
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
