//! A block's history as one track for each warp. Its clock lines the barriers up, and means nothing finer.

use lanewise_trace::ThreadId;
use serde::{Deserialize, Serialize};

use crate::block::Block;
use crate::moment::Moment;
use crate::provenance::witness::find_witness;
use crate::subject::witnesses;
use crate::{Debugger, Error, Recorder};

const MAX_SAMPLES: u32 = 2048;

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct TimelineRequest {
    /// Any moment of the block.
    pub moment: String,
    /// How many to take of each track: 256 by default, and 2,048 at most.
    pub samples: Option<u32>,
    /// The stretch of time to sample. All of it by default.
    pub from: Option<u32>,
    pub to: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct Track {
    pub warp: u32,
    /// The warp's busiest thread.
    pub thread: u32,
    pub lanes: u32,
    /// For each sample, the line that some lanes are on, or null while all wait or once they have ended.
    /// The sides of a branch come one after the other.
    pub lines: Vec<Option<u32>>,
    /// For each sample, how many of the warp's lanes are on that line, and a bit for each of them.
    pub active: Vec<u32>,
    pub masks: Vec<u32>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct TimelineMark {
    pub time: u32,
    pub thread: u32,
    pub is_error: bool,
    pub line: Option<u32>,
    pub moment: String,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct Timeline {
    pub duration: u32,
    /// When each sample is.
    pub times: Vec<u32>,
    /// The times of the block's barriers in the stretch, thinned to 2,048.
    pub barriers: Vec<u32>,
    pub tracks: Vec<Track>,
    /// The findings in this block.
    pub marks: Vec<TimelineMark>,
    /// False where some thread goes on past the end of its trace, or has none.
    pub is_complete: bool,
}

fn track(block: &Block, warp: u32, times: &[u32]) -> Track {
    let lanes = 32 * warp..block.n_threads().min(32 * warp + 32);
    let thread = lanes.clone().rev().max_by_key(|&lane| block.path(ThreadId(lane)).end()).unwrap_or(lanes.start);
    let beats: Vec<_> = times.iter().map(|&time| block.schedule(warp).beat_at(time)).collect();
    let masks: Vec<u32> = beats.iter().map(|beat| beat.map_or(0, |beat| beat.lanes)).collect();
    Track {
        warp,
        thread,
        lanes: lanes.len() as u32,
        lines: beats.iter().map(|beat| beat.map(|beat| beat.line)).collect(),
        active: masks.iter().map(|mask| mask.count_ones()).collect(),
        masks,
    }
}

impl Debugger {
    pub fn timeline(&self, recorder: &dyn Recorder, request: &TimelineRequest) -> Result<Timeline, Error> {
        let block = self.cursor_with_history(recorder, &request.moment)?.block;
        let (mut barriers, duration) = block.barrier_times();
        let to = request.to.unwrap_or(duration).min(duration);
        let from = request.from.unwrap_or(0).min(to);
        let n_samples = u64::from(request.samples.unwrap_or(256).min(MAX_SAMPLES).min(to - from));
        let times: Vec<u32> =
            (0..n_samples).map(|sample| from + (sample * u64::from(to - from) / n_samples) as u32).collect();
        barriers.retain(|time| (from..=to).contains(time));

        let first = self.recording(recorder, 1)?;
        let mut marks = Vec::new();
        let recording =
            if block.recording.run.engine == lanewise_trace::Engine::Sim { &first } else { &block.recording };
        // A fault names a step of the session's own plan.
        let faults = if block.subject.opens_libraries { &[][..] } else { &recording.run.faults };
        for (index, fault) in faults.iter().enumerate() {
            for (place, witness) in
                witnesses(fault).into_iter().enumerate().filter(|(_, witness)| witness.block == block.index())
            {
                marks.extend(find_witness(&block, witness, Some((fault, place))).map(|point| TimelineMark {
                    time: block.timeline_time(ThreadId(witness.thread), point.position),
                    thread: witness.thread,
                    is_error: fault.kind.is_error(),
                    line: self.subject.line_of(witness).map(|line| line.number),
                    moment: Moment::Fault { run: recording.number, fault: index, place }.to_string(),
                }));
            }
        }
        Ok(Timeline {
            duration,
            barriers: barriers.iter().copied().step_by(barriers.len().div_ceil(MAX_SAMPLES as usize).max(1)).collect(),
            tracks: (0..block.n_threads().div_ceil(32)).map(|warp| track(&block, warp, &times)).collect(),
            times,
            marks,
            is_complete: !block.has_partial_threads,
        })
    }
}
