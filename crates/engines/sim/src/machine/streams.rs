//! The streams of a traced block's threads.

use lanewise_checks::{Lanes, Party, Place, WARP, each_lane};
use lanewise_plan::{Plan, SegmentId};
use lanewise_trace::{Ending, Request, Stream, Trace, Window, Witness};
use rustc_hash::FxHashSet;

use super::prelude::Prelude;
use super::warp::Warp;
use crate::rows::Row;

struct Thread {
    words: Vec<u32>,
    max_words: usize,
    ending: Ending,
    /// For each pass of its prelude.
    passes_left_out: Vec<u32>,
}

/// Empty for a block that is not traced.
#[derive(Default)]
pub struct Streams {
    threads: Vec<Thread>,
    /// With a prelude for each warp.
    window: Option<(Window, Vec<Prelude>)>,
    pub has_cut: bool,
    /// The threads and sites whose pass has been worked out. Only a thread's first fault at a site needs one.
    counted: FxHashSet<(u32, Place)>,
}

impl Thread {
    fn open(&mut self, prelude: &Prelude, lane: usize) {
        (self.words, self.passes_left_out) = prelude.of_lane(lane);
        // However long the prelude, half of the room is left for the window.
        self.max_words = self.max_words.max(self.words.len() + self.max_words / 2);
    }
}

impl Streams {
    pub fn new(request: &Request, n_threads: u32) -> Self {
        let thread = |thread| Thread {
            words: Vec::new(),
            max_words: request.words_per_thread(n_threads),
            ending: if request.traced_threads.contains(&thread) { Ending::Stopped } else { Ending::NotTraced },
            passes_left_out: Vec::new(),
        };
        let mut streams = Self { threads: (0..n_threads).map(thread).collect(), ..Self::default() };
        let preludes = (0..streams.threads.len().div_ceil(WARP)).map(|warp| Prelude::new(streams.traced_lanes(warp)));
        streams.window = request.window.clone().map(|window| (window, preludes.collect()));
        streams
    }

    /// For a thread that does not exist, and so has nothing more to do.
    pub fn leave_out(&mut self, thread: u32) {
        if let Some(Thread { ending: ending @ Ending::Stopped, .. }) = self.threads.get_mut(thread as usize) {
            *ending = Ending::Finished;
        }
    }

    pub fn traced_lanes(&self, warp: usize) -> Lanes {
        let own = self.threads.iter().skip(warp * WARP).take(WARP).enumerate();
        own.fold(0, |lanes, (lane, thread)| lanes | Lanes::from(thread.ending != Ending::NotTraced) << lane)
    }

    pub fn enter(&mut self, warp: &mut Warp, mut lanes: Lanes, segment: SegmentId, words: u32) {
        if let Some((window, preludes)) = &mut self.window
            && let prelude = &mut preludes[warp.index]
            && lanes & prelude.waiting != 0
        {
            let opening = prelude.enter(window, lanes & prelude.waiting, segment, words);
            each_lane(opening).for_each(|lane| self.threads[warp.index * WARP + lane].open(prelude, lane));
            lanes &= !prelude.waiting;
        }
        for lane in each_lane(lanes & warp.tracing) {
            let thread = &mut self.threads[warp.index * WARP + lane];
            if thread.words.len() + words as usize <= thread.max_words {
                thread.words.push(segment.0);
            } else {
                thread.ending = Ending::Cut;
                self.has_cut = true;
                warp.tracing &= !(1 << lane);
            }
        }
    }

    pub fn log(&mut self, warp: &Warp, mut lanes: Lanes, words: &Row) {
        if let Some((_, preludes)) = &mut self.window
            && let prelude = &mut preludes[warp.index]
            && lanes & prelude.waiting != 0
        {
            prelude.log(lanes & prelude.waiting, words);
            lanes &= !prelude.waiting;
        }
        each_lane(lanes & warp.tracing).for_each(|lane| self.threads[warp.index * WARP + lane].words.push(words[lane]));
    }

    pub fn end(&mut self, party: Party, ending: Ending) {
        each_lane(party.lanes).for_each(|lane| self.threads[party.thread(lane) as usize].ending = ending);
    }

    /// How many times a thread had run the site before the pass that it is in.
    pub fn pass(&mut self, plan: &Plan, witness: Witness) -> Option<u32> {
        let Thread { words, ending, .. } =
            self.threads.get(witness.thread as usize).filter(|_| self.window.is_none())?;
        if *ending != Ending::Stopped || !self.counted.insert((witness.thread, Place::of(&witness))) {
            return None;
        }
        let starts = std::iter::successors(Some(0), |&at| Some(at + plan[SegmentId(*words.get(at)?)].words as usize));
        let passes = starts.filter(|&at| words.get(at) == Some(&plan[witness.site].segment.0)).count();
        (passes as u32).checked_sub(1)
    }

    /// A thread whose window never opened has only a prelude.
    pub fn into_trace(mut self, plan: &Plan, block: u64) -> Trace {
        for (warp, prelude) in self.window.iter().flat_map(|(_, preludes)| preludes).enumerate() {
            each_lane(prelude.waiting).for_each(|lane| self.threads[warp * WARP + lane].open(prelude, lane));
        }
        let streams: Vec<Stream> =
            self.threads.iter().map(|thread| Stream { words: &thread.words, ending: thread.ending }).collect();
        let mut trace =
            Trace::from_streams(plan, block, &streams).expect("the streams name only the plan's own segments");
        trace.preludes = self.window.map(|_| self.threads.into_iter().map(|thread| thread.passes_left_out).collect());
        trace
    }
}
