//! Builds the lowered kernel, launches it, and makes a run of what it left.

use lanewise_launch::Launch;
use lanewise_plan::Counters;
use lanewise_trace::{
    Checks, Coverage, Ending, Engine, EngineError, Job, Layout, PassTable, Printed, Run, Trace, Unprobed,
};
use opencl3::kernel::Kernel;

use crate::Device;
use crate::control::{Outcome, PrintCall};
use crate::lower::{self, Build, Lowered};
use crate::memory::Memory;
use crate::queue::{Buffer, Queue};

/// The kernel numbers them from here.
pub const ENDINGS: [Ending; 5] = [Ending::NotTraced, Ending::Finished, Ending::Faulted, Ending::Stopped, Ending::Cut];
/// The words of the directory before the traced blocks: their number, the threads' range, each thread's room, and
/// the entry at which a window opens.
const DIRECTORY_HEADER_WORDS: usize = 5;

pub struct Recorder<'a> {
    job: Job<'a>,
    device: &'a Device,
    memory: &'a Memory,
    counters: &'a Counters,
    pass_table: &'a PassTable,
    lowered: Lowered,
    kernel: Kernel,
    queue: Queue,
}

/// Which threads have a stream, and how long each may be. The device reads it, and adds each stream's length and ending.
struct Directory {
    blocks: Vec<u64>,
    threads: std::ops::Range<u32>,
    /// Beside its table.
    room: usize,
    window_entry: u32,
}

impl Directory {
    fn n_streams(&self) -> usize {
        self.blocks.len() * self.threads.len()
    }

    fn words(&self, opening_bits: &[u32]) -> Vec<u32> {
        let header = [
            self.blocks.len() as u32,
            self.threads.start,
            self.threads.len() as u32,
            self.room as u32,
            self.window_entry,
        ];
        let blocks = self.blocks.iter().map(|&block| block as u32);
        let ends = std::iter::repeat_n(0, 2 * self.n_streams());
        header.into_iter().chain(blocks).chain(ends).chain(opening_bits.iter().copied()).collect()
    }
}

/// The user's options that set the device's arithmetic, and that cannot upset a guard or a NaN probe.
fn build_options(given: &[String]) -> String {
    let is_given = |option: &&str| given.iter().flat_map(|line| line.split_whitespace()).any(|word| word == *option);
    let kept = ["-cl-denorms-are-zero", "-cl-fp32-correctly-rounded-divide-sqrt"].into_iter().filter(is_given);
    kept.chain(["-w"]).collect::<Vec<_>>().join(" ")
}

fn check_limits(
    queue: &Queue,
    device: &Device,
    launch: &Launch,
    memory: &Memory,
    lowered: &Lowered,
) -> Result<(), EngineError> {
    let refuse = |what: &str, wanted: u64, limit: u64| match wanted > limit {
        true => Err(EngineError::Refused(format!("the launch has {wanted} {what}, and {} takes {limit}", device.name))),
        false => Ok(()),
    };
    let group_limit = queue.device.max_work_group_size().unwrap_or(usize::MAX) as u64;
    refuse("work-items in a group", launch.block.count(), group_limit)?;
    refuse("work-items", launch.grid.count().saturating_mul(launch.block.count()), u64::from(u32::MAX) - 1)?;
    refuse(
        "bytes of local memory with its probes",
        lowered.local_bytes.iter().sum(),
        queue.device.local_mem_size().unwrap_or(u64::MAX),
    )?;
    refuse("bytes of buffers", memory.global_bytes, queue.max_buffer_bytes())
}

impl<'a> Recorder<'a> {
    pub fn new(build: Build<'a>, device: &'a Device, options: &[String]) -> Result<Self, EngineError> {
        let Build { job, memory, copies, pass_table, .. } = build;
        let queue = Queue::open(device)?;
        let lowered = lower::lower(build)?;
        check_limits(&queue, device, job.launch, memory, &lowered)?;
        let kernel = queue.build(&lowered.source, &build_options(options), lower::KERNEL)?;
        Ok(Self { job, device, memory, counters: copies.counters(), pass_table, lowered, kernel, queue })
    }

    fn table_words(&self) -> usize {
        self.pass_table.n_words() as usize
    }

    fn directory(&self, blocks: &[u64]) -> Directory {
        let Job { request, launch, .. } = self.job;
        let n_threads = launch.block.count() as u32;
        let threads = request.traced_threads.start.min(n_threads)..request.traced_threads.end.min(n_threads);
        // A trace that does not fit is cut, which is better than no trace.
        let room_bytes =
            self.queue.max_buffer_bytes().min(self.device.memory_bytes.saturating_sub(self.memory.global_bytes) / 2);
        let fitting = room_bytes as usize / 4 / (blocks.len() * threads.len()).max(1);
        let room = request.words_per_thread(n_threads).min(fitting.saturating_sub(self.table_words()));
        let window_entry = request.window.as_ref().map_or(0, |window| window.entry);
        Directory { blocks: blocks.to_vec(), threads, room, window_entry }
    }

    pub fn record(&self, traced_blocks: &[u64]) -> Result<Run, EngineError> {
        let (Job { plan, launch, request, .. }, queue) = (self.job, &self.queue);
        let mut memory = queue.unwritten_buffer(self.memory.global_bytes as usize)?;
        for (region, offset) in self.memory.regions() {
            queue.write(&mut memory, offset as usize, region.bytes_before(launch).unwrap_or_default())?;
        }
        let Lowered { control, keys, arguments, .. } = &self.lowered;
        let control_words = queue.buffer(&control.before(arguments))?;
        let directory = self.directory(traced_blocks);
        let directory_words = queue.buffer(bytemuck::cast_slice(&directory.words(&self.pass_table.opening_bits)))?;
        let streams = queue.unwritten_buffer(4 * (self.table_words() + directory.room) * directory.n_streams())?;

        let buffers = [&memory, &control_words, &directory_words, &streams];
        let kernel_seconds =
            queue.launch_with(&self.kernel, &buffers, &self.lowered.local_bytes, launch.grid.0, launch.block.0)?;

        let words = queue.read(&control_words, 0..control.words)?;
        let outcome = Outcome { control, keys, plan, launch, words };
        let layout = self.layout_after(&memory)?;
        let sync = request.checks.sync && !self.lowered.has_sub_group_syncs;
        Ok(Run {
            engine: Engine::OpenCl,
            device: self.device.name.clone(),
            faults: outcome.faults(),
            coverage: Coverage {
                whole_grid: Checks { nan: request.checks.nan, sync, ..Checks::default() },
                traced_blocks: Checks::default(),
            },
            is_complete: !outcome.was_stopped(),
            hits: self.counters.by_stop(outcome.hits()),
            matches: outcome.matches(),
            printed: outcome.print_calls().iter().map(|call| printed(call, &layout, launch)).collect(),
            printed_lost: outcome.printed_lost(),
            unprobed: Unprobed::NotTried,
            error_blocks: None,
            unconfirmed_blocks: 0,
            survey: self.lowered.shadow.as_ref().map(|shadow| outcome.survey(shadow)),
            kernel_seconds,
            traces: self.traces(&directory, &directory_words, &streams)?,
            layout,
        })
    }

    fn layout_after(&self, memory: &Buffer) -> Result<Layout, EngineError> {
        let mut layout = self.memory.layout.clone();
        for (region, &offset) in layout.regions.iter_mut().zip(&self.memory.offsets) {
            if let Some(before) = region.bytes_before(self.job.launch) {
                let after = self.queue.read(memory, offset as usize..offset as usize + before.len())?;
                region.after = (after != before).then_some(after);
            }
        }
        Ok(layout)
    }

    fn traces(&self, directory: &Directory, words: &Buffer, streams: &Buffer) -> Result<Vec<Trace>, EngineError> {
        let first = DIRECTORY_HEADER_WORDS + directory.blocks.len();
        let ends: Vec<u32> = self.queue.read(words, first..first + 2 * directory.n_streams())?;
        let trace = |(index, &block): (usize, &u64)| {
            let mut threads = vec![(Vec::new(), Ending::NotTraced); self.job.launch.block.count() as usize];
            for (stream, thread) in (index * directory.threads.len()..).zip(directory.threads.clone()) {
                let start = stream * (self.table_words() + directory.room);
                let length = ends[2 * stream] as usize;
                let ending = ENDINGS.get(ends[2 * stream + 1] as usize).copied().unwrap_or(Ending::NotTraced);
                threads[thread as usize] = (self.queue.read(streams, start..start + length)?, ending);
            }
            self.pass_table.trace(self.job.plan, block, &threads)
        };
        directory.blocks.iter().enumerate().map(trace).collect()
    }
}

/// OpenCL's formats and `%s` strings are constants, so they are as they were at the launch.
fn printed(call: &PrintCall, layout: &Layout, launch: &Launch) -> Printed {
    let byte = |address: u64| {
        let constant = || {
            let region = layout.region_at(address)?;
            region.bytes_before(launch)?.get((address - region.addresses.start) as usize)
        };
        call.copied.get(address.wrapping_sub(call.arguments) as usize).or_else(constant).copied()
    };
    Printed { witness: call.witness, text: lanewise_printf::format(call.format, call.arguments, byte).text }
}
