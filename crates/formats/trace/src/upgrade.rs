//! The released shapes of a run. The types within them have only gained variants, after those that they had.

use serde::Deserialize;

use crate::column::Column;
use crate::{Coverage, Ending, Engine, Fault, Hits, Layout, Matches, Path, Printed, Run, Trace, Unprobed};

#[derive(Deserialize)]
struct Trace1 {
    block: u64,
    threads: Vec<(u32, Ending)>,
    paths: Vec<Path>,
    slots: Vec<[u32; 2]>,
    columns: Vec<Column>,
}

#[derive(Deserialize)]
pub struct Run1 {
    engine: Engine,
    device: String,
    layout: Layout,
    faults: Vec<Fault>,
    coverage: Coverage,
    is_complete: bool,
    hits: Vec<Hits>,
    matches: Matches,
    printed: Vec<Printed>,
    printed_lost: u64,
    unprobed: Unprobed,
    kernel_seconds: f64,
    traces: Vec<Trace1>,
}

impl From<Trace1> for Trace {
    fn from(Trace1 { block, threads, paths, slots, columns }: Trace1) -> Self {
        Self { block, threads, paths, slots, columns, preludes: None }
    }
}

impl From<Run1> for Run {
    fn from(old: Run1) -> Self {
        Self {
            engine: old.engine,
            device: old.device,
            layout: old.layout,
            faults: old.faults,
            coverage: old.coverage,
            is_complete: old.is_complete,
            hits: old.hits,
            matches: old.matches,
            printed: old.printed,
            printed_lost: old.printed_lost,
            unprobed: old.unprobed,
            kernel_seconds: old.kernel_seconds,
            traces: old.traces.into_iter().map(Trace::from).collect(),
            error_blocks: None,
            unconfirmed_blocks: 0,
            survey: None,
        }
    }
}
