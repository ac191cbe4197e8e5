//! Turns what a launch left in its recorder into a run.

mod faults;
mod printed;
mod streams;

use lanewise_plan::Site;
use lanewise_trace::{
    Cell, Checks, Coverage, Engine, EngineError, Hits, Matches, Run, Shadow, Survey, Unprobed, Witness,
};

pub use self::faults::is_anyone_waiting;
use self::streams::Streams;
use crate::execute::Outcome;
use crate::memory::{Memory, Windows};
use crate::recorder::Recorder;
use crate::records::*;

fn witness(id: u64, site: u32, caller: u32) -> Witness {
    let block = id >> THREAD_BITS;
    let thread = (id % (1 << THREAD_BITS)) as u32;
    let caller = (u64::from(caller) != NO_SITE).then_some(Site(caller));
    Witness { block, thread, site: Site(site), caller, pass: None }
}

fn hits(recorder: &Recorder) -> Result<Vec<Hits>, EngineError> {
    let n_counters = recorder.counters.count();
    let mut hits = vec![Hits::default(); if recorder.job.request.count_hits { n_counters } else { 0 }];
    for (counter, by_size) in (0..hits.len()).cycle().zip(recorder.hits.all::<[u64; 32]>()?) {
        hits[counter].warps += by_size.iter().sum::<u64>();
        hits[counter].threads += (1..).zip(by_size).map(|(lanes, groups)| lanes * groups).sum::<u64>();
    }
    Ok(recorder.counters.by_stop(hits))
}

fn survey(recorder: &Recorder, shadow: &Shadow) -> Result<Survey, EngineError> {
    let cells = recorder.cells.all()?.into_iter().map(Cell).collect();
    Ok(Survey { signatures: recorder.signatures.all()?, shadow: shadow.clone(), cells })
}

pub fn run(recorder: &Recorder, memory: &Memory, outcome: Outcome) -> Result<Run, EngineError> {
    let header = recorder.read_header()?;
    let mut layout = memory.layout(Windows {
        shared: header.at(HEADER_SHARED_WINDOW),
        shared_array: header.at(HEADER_SHARED_START),
        local: header.at(HEADER_LOCAL_WINDOW),
    })?;
    if recorder.job.launch.places.heap.is_some() {
        layout.heap_blocks = memory.heap_blocks(&recorder.heap_slots.all()?)?;
    }
    let streams = Streams::read(recorder)?;
    let (faults, first) = faults::read(recorder, &header, &layout, &streams)?;
    let matched = (0..).zip(recorder.matches.all::<u32>()?).filter(|&(_, threads)| threads > 0);
    let whole_grid = Checks { nan: recorder.job.request.checks.nan, ..Checks::default() };
    let (Outcome::Ended { seconds } | Outcome::Deadlocked { seconds }) = outcome;
    Ok(Run {
        engine: Engine::Cuda,
        device: String::new(),
        layout,
        faults,
        coverage: Coverage { whole_grid, traced_blocks: whole_grid },
        is_complete: matches!(outcome, Outcome::Ended { .. }) && header.at(HEADER_STOP) == 0,
        hits: hits(recorder)?,
        matches: Matches { first, blocks: matched.collect() },
        printed: printed::read(recorder, header.at(HEADER_PRINTED_BYTES), &streams)?,
        printed_lost: header.at(HEADER_PRINTED_LOST),
        unprobed: Unprobed::NotTried,
        error_blocks: None,
        unconfirmed_blocks: 0,
        survey: recorder.shadow.map(|shadow| survey(recorder, shadow)).transpose()?,
        kernel_seconds: seconds,
        traces: streams.into_traces()?,
    })
}
