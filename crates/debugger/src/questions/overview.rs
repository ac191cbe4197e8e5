//! A session at a glance: what ran and what was checked, the source with its hit counts, and printf's output.

use lanewise_trace::{Address, Checks, Engine, Run, Unprobed};
use serde::{Deserialize, Serialize};

use super::findings::{Finding, Sifted};
use super::memory::BufferInfo;
use crate::moment::Moment;
use crate::subject::arrays::array_at;
use crate::{Debugger, Error, Recorder, Recording};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
#[serde(rename_all = "kebab-case")]
pub enum Extent {
    WholeGrid,
    RecordedBlocks,
    NotChecked,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct CheckCoverage {
    /// `bounds`, `nan`, `races`, `uninitialized` or `sync`.
    pub check: String,
    pub extent: Extent,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct Overview {
    /// As the source spells it.
    pub kernel: String,
    /// The file that the kernel is in.
    pub file: String,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    /// What this language calls a thread and a block.
    pub thread_word: String,
    pub block_word: String,
    pub device: String,
    pub kernel_seconds: f64,
    pub findings: Vec<Finding>,
    pub checks: Vec<CheckCoverage>,
    pub recorded_blocks: Vec<[u32; 3]>,
    /// Every block in which an error happens, as runs of linear indices: each one's first, and the one after its last.
    /// Null where the engine tells only the first block of each finding.
    pub error_blocks: Option<Vec<[u64; 2]>>,
    /// Whether the output is the same without probes. Null where that was not tried, as on the simulator or after errors.
    pub matches_unprobed: Option<bool>,
    /// What limits the run's word: a hang, a cut trace, a difference from the unprobed kernel.
    pub caveats: Vec<String>,
    pub buffers: Vec<BufferInfo>,
    pub n_printed: usize,
    /// Whether the kernel multiplies matrices with `wmma`, `mma` or `wgmma`.
    #[serde(default)]
    pub has_matrices: bool,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct LineHits {
    pub line: u32,
    /// Arrivals over the whole grid. Null if the run did not count them.
    pub hits: Option<u64>,
    /// The share of a warp's lanes that arrived together, from 0 to 1, where the engine can tell.
    pub active: Option<f64>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct FileHits {
    pub file: String,
    pub is_user: bool,
    /// Only the lines that have code in this kernel.
    pub lines: Vec<LineHits>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct PrintedText {
    pub text: String,
    pub block: [u32; 3],
    pub thread: u32,
    pub line: Option<u32>,
    pub moment: String,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct Output {
    pub total: usize,
    /// How many more calls there was no room for.
    pub lost: u64,
    pub printed: Vec<PrintedText>,
}

fn coverage(run: &Run) -> Vec<CheckCoverage> {
    let extent = |is_on: fn(Checks) -> bool| match (is_on(run.coverage.whole_grid), is_on(run.coverage.traced_blocks)) {
        (true, _) => Extent::WholeGrid,
        (false, true) => Extent::RecordedBlocks,
        (false, false) => Extent::NotChecked,
    };
    let extents = [
        ("bounds", Extent::WholeGrid),
        ("nan", extent(|checks| checks.nan)),
        ("races", extent(|checks| checks.races)),
        ("uninitialized", extent(|checks| checks.uninitialized)),
        ("sync", extent(|checks| checks.sync)),
    ];
    extents.into_iter().map(|(check, extent)| CheckCoverage { check: check.to_owned(), extent }).collect()
}

impl Debugger {
    fn caveats(&self, run: &Run) -> Vec<String> {
        let subject = &self.subject;
        let mut caveats = Vec::new();
        if !run.is_complete {
            caveats.push("A hang stopped the grid, so what had not run by then was not checked.".to_owned());
        }
        for trace in run.traces.iter().filter(|trace| trace.has_cut()) {
            caveats.push(format!(
                "The trace of {} was cut short. It keeps its beginning.",
                subject.block_name(trace.block)
            ));
        }
        if run.unconfirmed_blocks > 0 {
            caveats.push(format!(
                "The survey of the grid left {} of {} {}s in doubt, more than one run can trace. The simulator checks them all.",
                run.unconfirmed_blocks,
                subject.launch.grid.count(),
                subject.words().1
            ));
        }
        if let Some(instruction) = subject.unseen_write.and_then(|site| subject.plan.step(site).action.instruction()) {
            caveats.push(format!(
                "`{}` is neither guarded nor traced, so memory shows only as threads loaded it.",
                instruction.spelling()
            ));
        }
        caveats.extend(subject.plan.what_ifs().iter().map(|change| format!("This run is a what-if, with {change}.")));
        if crate::scope::plain_g::is_built_so(&subject.symbols) {
            caveats.push(
                "This is the program's own `-G` build, whose debug information can leave a variable with an outdated \
                 value. Give `lanewise run` the kernel's file with `--source` for exact ones."
                    .to_owned(),
            );
        }
        if let Unprobed::Differs { address, bytes } = run.unprobed {
            let address = Address(address);
            let arrays = subject.arrays(&run.layout);
            let first = array_at(&arrays, address)
                .map_or(address.to_string(), |array| array.name_at(&subject.symbols, address, 1));
            caveats.push(format!(
                "Without probes the output differs in {bytes} bytes, first at {first}. A race or the order of atomics can do \
                 that{}.",
                if run.engine == Engine::OpenCl { ", and so can a multiply and an add that the driver fuses" } else { "" }
            ));
        }
        caveats
    }

    /// Records nothing.
    pub fn overview(&self, recorder: &dyn Recorder) -> Result<Overview, Error> {
        let subject = &self.subject;
        let first = self.recording(recorder, 1)?;
        let launch = &subject.launch;
        let run = first.run.clone();
        let traced = recorder.traced_blocks()?;
        let mut recordings: Vec<Recording> = vec![first];
        // A device checks races and unwritten memory in each block as it is recorded.
        for (number, _) in
            traced.iter().filter(|(number, blocks)| run.engine != Engine::Sim && *number > 1 && !blocks.is_empty())
        {
            recordings.push(self.recording(recorder, *number)?);
        }
        let blocks: std::collections::BTreeSet<u64> = traced.into_iter().flat_map(|(_, blocks)| blocks).collect();
        let Sifted { shown, suppressed } = self.sifted_findings(&recordings);
        let mut caveats = self.caveats(&run);
        caveats.extend(suppressed.iter().map(|finding| format!("Suppressed: {}.", finding.message)));
        Ok(Overview {
            kernel: subject.symbols.kernel(&launch.kernel).map_or(&launch.kernel, |kernel| &kernel.name).clone(),
            file: subject.file_name(subject.file(None)?).to_owned(),
            grid: launch.grid.0,
            block: launch.block.0,
            thread_word: subject.words().0.to_owned(),
            block_word: subject.words().1.to_owned(),
            device: run.device.clone(),
            kernel_seconds: run.kernel_seconds,
            findings: shown,
            checks: coverage(&run),
            recorded_blocks: blocks.into_iter().map(|block| launch.grid.coordinates(block)).collect(),
            error_blocks: run.error_blocks.as_ref().map(|runs| runs.iter().map(|run| [run.start, run.end]).collect()),
            matches_unprobed: (run.unprobed != Unprobed::NotTried).then_some(run.unprobed == Unprobed::Same),
            caveats,
            buffers: self.buffers(&run),
            n_printed: run.printed.len(),
            has_matrices: !subject.products.is_empty(),
        })
    }

    /// For each file with code in this kernel, its lines and how often they ran. Library code that is one step has none.
    pub fn line_hits(&self, recorder: &dyn Recorder) -> Result<Vec<FileHits>, Error> {
        let subject = &self.subject;
        let run = self.recording(recorder, 1)?.run;
        let lanes = f64::from(subject.n_threads()) / f64::from(subject.n_threads().div_ceil(32));
        let is_counted = |line: &lanewise_symbols::Line| !subject.hides_libraries() || !subject.is_library(line.file);
        let lines: Vec<_> = subject.stops_by_line.iter().filter(|(line, _)| is_counted(line)).collect();
        let count = |&(line, stops): &(&lanewise_symbols::Line, &Vec<lanewise_plan::StopId>)| {
            let counted = stops.iter().filter_map(|stop| run.hits.get(stop.index()));
            let (threads, warps) =
                counted.fold((0, 0), |(threads, warps), hits| (threads + hits.threads, warps + hits.warps));
            let active = (warps > 0).then(|| (threads as f64 / warps as f64 / lanes).min(1.0));
            LineHits { line: line.number, hits: (!run.hits.is_empty()).then_some(threads), active }
        };
        let files = lines.chunk_by(|first, second| first.0.file == second.0.file).map(|lines| FileHits {
            file: subject.file_name(lines[0].0.file).to_owned(),
            is_user: subject.symbols.is_user(*lines[0].0),
            lines: lines.iter().map(count).collect(),
        });
        Ok(files.collect())
    }

    /// A page of what the kernel printed.
    pub fn output(&self, recorder: &dyn Recorder, start: usize, count: usize) -> Result<Output, Error> {
        let run = self.recording(recorder, 1)?.run;
        let text = |(index, printed): (usize, &lanewise_trace::Printed)| PrintedText {
            text: printed.text.clone(),
            block: self.subject.launch.grid.coordinates(printed.witness.block),
            thread: printed.witness.thread,
            line: self.subject.line_of(printed.witness).map(|line| line.number),
            moment: Moment::Printed { run: 1, index }.to_string(),
        };
        let printed = run.printed.iter().enumerate().skip(start).take(count).map(text).collect();
        Ok(Output { total: run.printed.len(), lost: run.printed_lost, printed })
    }
}
