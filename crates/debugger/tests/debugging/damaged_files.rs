//! Seeded fuzzing of what an import brings: a launch, a plan, and a run with its traces.
//! Whatever passes its `check` must answer every question without a panic.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use lanewise_debugger::*;
use lanewise_launch::Launch;
use lanewise_plan::{Plan, SegmentId, Slot};
use lanewise_testkit::Case;
use lanewise_trace::{Matches, Position, Request, Run, Stream, Trace};
use rand::prelude::*;
use rayon::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::damage::n_rounds;
use crate::kit::Session;

const SOURCE: &str = "struct Pair { int first; float second; };
__device__ int table[4] = {1, 2, 3, 4};
__device__ int depth(int n, int *scratch) { return n < 1 ? scratch[0] : depth(n - 1, scratch) + table[n]; }
__global__ void mixed(Pair *pairs, int *out, int n) {
    __shared__ int tile[4];
    int scratch[2] = {1, 2}, unset, i = threadIdx.x;
    tile[i / 2] = i;
    __syncthreads();
    Pair own = pairs[i];
    for (int k = 0; k <= i % 2; k++)
        own.first += __shfl_sync(0xf, tile[k], 1) + depth(k + 1, scratch); //@ inner
    if (i == 2) printf(\"%d\\n\", own.first);
    if (i == 3) own.first += unset + scratch[n];
    out[i + n] = own.first + own.second / own.second; //@ store
}";
const LAUNCH: &str =
    "grid = 2\nblock = 4\n[args]\nn = 2\nout = { len = 4 }\npairs = { len = 4, fill = { first = 1, second = 0 } }";

/// A session that has its one run, and no engine for more.
struct Imported(Arc<Run>);

impl Recorder for Imported {
    fn recording(&self, number: u32) -> Result<Option<Recording>, Error> {
        Ok((number == 1).then(|| Recording { number, run: self.0.clone(), opens_libraries: false }))
    }

    fn traced_blocks(&self) -> Result<Vec<(u32, Vec<u64>)>, Error> {
        Ok(vec![(1, self.0.traces.iter().map(|trace| trace.block).collect())])
    }

    fn library_plan(&self) -> Result<Arc<Plan>, Error> {
        Err(Error::Invalid("there is no planner".into()))
    }

    fn record(&self, _: &Request) -> Result<Recording, Error> {
        Err(Error::Invalid("there is no engine".into()))
    }

    fn search(&self, _: &Plan) -> Result<Matches, Error> {
        Ok(Matches::default())
    }
}

/// Changes a few bytes of the form that a file holds under its checksum.
fn damaged<T: Serialize + DeserializeOwned>(value: &T, n_changes: usize, random: &mut StdRng) -> Option<T> {
    let mut bytes = postcard::to_stdvec(value).unwrap();
    for _ in 0..n_changes {
        let at = random.random_range(0..bytes.len());
        let other = match random.random_range(0..5) {
            0 => vec![0],
            1 => vec![bytes[at].wrapping_add(1)],
            2 => vec![random.random()],
            3 => vec![0xff, 0xff, 0xff, 0xff, 0x0f],
            _ => [[0xff; 9].as_slice(), &[1]].concat(),
        };
        bytes.splice(at..=at, other);
    }
    postcard::from_bytes(&bytes).ok()
}

/// Paths and values are compressed, so they are damaged as the streams that they came from.
fn with_damaged_streams(trace: &Trace, plan: &Plan, random: &mut StdRng) -> Option<Trace> {
    let passes = |thread: u32| -> Vec<Vec<u32>> {
        let path = trace.path(thread);
        let pass = |(position, segment): (Position, SegmentId)| {
            let words = plan[segment].slots.clone().map(Slot).flat_map(|slot| {
                let value = trace.value(thread, slot, path.passes_before(segment, position)).unwrap_or(0);
                [value as u32, (value >> 32) as u32].into_iter().take(plan[slot].words.into())
            });
            [segment.0].into_iter().chain(words).collect()
        };
        path.passes().map(pass).collect()
    };
    let mut threads: Vec<_> = (0..trace.n_threads()).map(passes).collect();
    for _ in 0..random.random_range(1..20) {
        let Some(other) = threads.choose(random)?.choose(random).cloned() else { continue };
        let victim = threads.choose_mut(random).filter(|passes| !passes.is_empty())?;
        let at = random.random_range(0..victim.len());
        match random.random_range(0..12) {
            0 => drop(victim.remove(at)),
            1 => victim.insert(at, other),
            2 => victim.truncate(at),
            _ => {
                let extreme = *[0, 1, 33, u32::MAX, i32::MAX as u32, random.random()].choose(random)?;
                victim[at][1..].choose_mut(random).into_iter().for_each(|word| *word = extreme);
            }
        }
    }
    let words: Vec<Vec<u32>> = threads.iter().map(|passes| passes.concat()).collect();
    let streams: Vec<_> =
        (0..).zip(&words).map(|(thread, words)| Stream { words, ending: trace.ending(thread) }).collect();
    Trace::from_streams(plan, trace.block, &streams).ok()
}

/// Gives how many of the moments had a table.
fn ask_everything(debugger: &Debugger, recorder: &Imported, lines: [u32; 2], thread: u32) -> usize {
    macro_rules! ask {
        ($question:ident $(, $more:expr)*; $($request:tt)*) => {
            debugger.$question(recorder, &serde_json::from_value(serde_json::json!({ $($request)* })).unwrap() $(, $more)*).ok()
        };
    }
    let findings = debugger.overview(recorder).into_iter().flat_map(|overview| overview.findings);
    let mut moments: Vec<String> = findings.flat_map(|finding| finding.places).map(|place| place.moment).collect();
    moments.extend(
        debugger.output(recorder, 0, 9).into_iter().flat_map(|output| output.printed).map(|printed| printed.moment),
    );
    moments.extend(ask!(focus;).map(|stop| stop.moment));
    debugger.line_hits(recorder).ok();
    debugger.compare_runs(recorder, debugger, recorder, &Default::default()).ok();
    for line in lines {
        moments.extend(ask!(locate; "line": line, "thread": thread).map(|stop| stop.moment));
        ask!(hits; "line": line, "expressions": ["own"], "condition": "i");
        ask!(count_breakpoint; "line": line, "condition": "own.first + scratch[i] + tile[1] + table[n]");
    }
    for name in ["out", "pairs", "tile", "table"] {
        ask!(buffer; "name": name);
        ask!(buffer; "name": name, "moment": moments.last());
        ask!(writer; "name": name, "index": thread);
        ask!(differences; "name": name, "expected": [1, 2]);
    }
    let has_table = |moment: &&String| {
        for action in ["over", "into", "out", "continue", "back-over", "back-into", "back-out"] {
            ask!(step, &[]; "moment": moment, "action": action);
        }
        for expression in ["own.first", "tile[1]", "scratch[0]"] {
            ask!(origin; "moment": moment, "expression": expression);
            ask!(watch; "moment": moment, "expression": expression, "backwards": true);
            ask!(writes; "moment": moment, "expression": expression);
        }
        ask!(origin; "moment": moment);
        ask!(timeline; "moment": moment, "samples": 8);
        ask!(compare_threads; "moment": moment, "other": thread);
        ask!(evaluate; "moment": moment, "variables": true, "expressions": ["out[i]", "*pairs"]).is_some()
    };
    moments.iter().filter(has_table).count()
}

#[test]
fn damaged_launches_plans_and_runs_never_panic() {
    let session = Session::of(Case::new(SOURCE, LAUNCH));
    let Case { program, module, symbols, plan, launch, .. } = &session.case;
    let run = session.recording(1).unwrap().unwrap().run;
    let try_round = |round: usize| {
        let random = &mut StdRng::seed_from_u64(round as u64);
        let kind = round % 5;
        let n_changes = random.random_range(1..3);
        let changes_for = |wanted: usize| if kind == wanted { n_changes } else { 0 };
        let launch: Launch = damaged(launch, changes_for(0), random).filter(|launch| launch.check(module).is_ok())?;
        let plan: Plan = damaged(&**plan, changes_for(1), random)?;
        plan.check(symbols, program.files.len()).ok()?;
        let mut run: Run = damaged(&*run, changes_for(2), random)?;
        if kind == 3 {
            (run.faults, run.layout) = damaged(&(run.faults, run.layout), n_changes, random)?;
        } else if kind == 4 {
            run.traces[0] = with_damaged_streams(&run.traces[0], &plan, random)?;
        }
        run.check(&plan, &launch, 1 << 26).ok()?;
        let debugger = Debugger::new(program.clone(), symbols.clone(), plan.into(), launch.into());
        let lines = ["inner", "store"].map(|label| session.line(label));
        Some(ask_everything(&debugger, &Imported(run.into()), lines, random.random_range(0..4)))
    };
    let outcomes: Vec<_> =
        (0..n_rounds()).into_par_iter().map(|round| catch_unwind(AssertUnwindSafe(|| try_round(round)))).collect();
    let panicked: Vec<usize> = (0..outcomes.len()).filter(|&round| outcomes[round].is_err()).collect();
    let n_answered = outcomes.iter().filter(|outcome| matches!(outcome, Ok(Some(1..)))).count();
    assert!(panicked.is_empty(), "these rounds panicked: {panicked:?}");
    assert!(n_answered > n_rounds() / 5, "only {n_answered} damaged sessions got as far as a table");
}
