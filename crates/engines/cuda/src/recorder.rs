//! The buffers that one run's probes write to. None of them is within reach of the kernel's own accesses.

use std::ops::Range;

use lanewise_plan::Counters;
use lanewise_trace::{EngineError, Job, PassTable, Shadow};

use crate::driver::{Buffer, Context, Kernel};
use crate::memory::Memory;
use crate::placement::Placement;
use crate::print::{Build, Care, OPENING_BITS};
use crate::records::*;

pub struct Recorder<'a> {
    pub context: &'a Context,
    pub job: Job<'a>,
    pub counters: &'a Counters,
    /// The traced blocks, and the traced threads of each.
    pub blocks: &'a [u64],
    pub threads: Range<u32>,
    pub pass_table: &'a PassTable,
    /// With the table.
    pub stream_words: u64,
    pub header: Buffer<'a>,
    pub faults: Buffer<'a>,
    pub stopped: Buffer<'a>,
    pub waiting: Buffer<'a>,
    pub hits: Buffer<'a>,
    pub matches: Buffer<'a>,
    pub printed: Buffer<'a>,
    pub streams: Buffer<'a>,
    pub ends: Buffer<'a>,
    pub heap_slots: Buffer<'a>,
    pub shadow: Option<&'a Shadow>,
    pub signatures: Buffer<'a>,
    pub cells: Buffer<'a>,
    regions: Buffer<'a>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Header(Vec<u64>);

impl Header {
    pub fn at(&self, offset: u64) -> u64 {
        self.0[offset as usize / 8]
    }
}

impl<'a> Recorder<'a> {
    pub fn new(context: &'a Context, job: Job<'a>, build: Build<'a>, blocks: &'a [u64]) -> Result<Self, EngineError> {
        let Build { placement, shadow, pass_table, care, .. } = build;
        let counters = build.copies.counters();
        let request = job.request;
        let uses = placement.uses;
        let n_threads = job.launch.block.count() as u32;
        let threads = request.traced_threads.start..request.traced_threads.end.min(n_threads);
        let n_streams = (blocks.len() * threads.len().next_multiple_of(32)) as u64;
        // Traces are cut shorter sooner than leave the kernel's own stack no room.
        let room_words = context.free_bytes()? / 2 / 4 / n_streams.max(1);
        let table_words = u64::from(pass_table.n_words());
        let stream_words = table_words + room_words.min(request.words_per_thread(n_threads) as u64);
        let stream_bytes = 4 * n_streams * stream_words;
        let zeros_if = |is_needed: bool, bytes: u64| context.zeros(if is_needed { bytes } else { 0 });
        let hit_table = HitTable::new(counters.count());
        let n_regions = (job.launch.allocations.len() + job.plan.variables.len() + 2) as u64;
        Ok(Self {
            context,
            job,
            counters,
            blocks,
            threads,
            pass_table,
            stream_words,
            header: context.zeros(HEADER_BYTES)?,
            faults: context.zeros(FAULT_ENTRIES * FAULT_BYTES)?,
            stopped: zeros_if(uses.fuel, PLACE_ENTRIES * PLACE_BYTES)?,
            waiting: zeros_if(care == Care::Watchful, PLACE_ENTRIES * PLACE_BYTES)?,
            hits: zeros_if(request.count_hits, hit_table.copies * hit_table.copy_bytes)?,
            matches: zeros_if(uses.condition, job.launch.grid.count().saturating_mul(4))?,
            printed: zeros_if(uses.printf, PRINTED_BYTES)?,
            streams: if table_words > 0 { context.zeros(stream_bytes)? } else { context.allocate(stream_bytes)? },
            ends: context.zeros(8 * n_streams)?,
            heap_slots: zeros_if(uses.heap, HEAP_SLOT_BYTES)?,
            shadow,
            signatures: zeros_if(
                shadow.is_some() && placement.has_signatures(),
                job.launch.grid.count().saturating_mul(8),
            )?,
            cells: context.zeros(shadow.map_or(0, |shadow| 8 * (shadow.n_cells + SPARE_CELLS)))?,
            regions: context.allocate(n_regions * REGION_BYTES)?,
        })
    }

    /// Fills the kernel's constants.
    pub fn introduce(&self, kernel: &Kernel, memory: &Memory, placement: &Placement) -> Result<(), EngineError> {
        let table = memory.table();
        self.context.write(self.regions.address, &table)?;
        let window = self.job.request.window.as_ref();
        if window.is_some() {
            self.context.write(kernel.variable(OPENING_BITS)?, &self.pass_table.opening_bits)?;
        }
        let fields = [
            (RUN_HEADER, self.header.address),
            (RUN_FAULTS, self.faults.address),
            (RUN_STOPPED, self.stopped.address),
            (RUN_WAITING, self.waiting.address),
            (RUN_HITS, self.hits.address),
            (RUN_MATCHES, self.matches.address),
            (RUN_PRINTED, self.printed.address),
            (RUN_HEAP_SLOTS, self.heap_slots.address),
            (RUN_HEAP_SHIFT, memory.mapping.shift(placement.heap.start)),
            (RUN_REGIONS, self.regions.address),
            (RUN_N_REGIONS, table.len() as u64),
            (RUN_STREAMS, self.streams.address),
            (RUN_ENDS, self.ends.address),
            (RUN_STREAM_WORDS, self.stream_words),
            (RUN_FIRST_THREAD, self.threads.start.into()),
            (RUN_N_THREADS, self.threads.len() as u64),
            (RUN_SIGNATURES, self.signatures.address),
            (RUN_CELLS, self.cells.address),
            (RUN_N_BLOCKS, self.blocks.len() as u64),
            (RUN_WINDOW_ENTRY, window.map_or(0, |window| window.entry.into())),
        ];
        let mut words = vec![0; RUN_BLOCKS as usize / 8];
        fields.into_iter().for_each(|(offset, value)| words[offset as usize / 8] = value);
        words.extend(self.blocks);
        self.context.write(kernel.variable("lw_run")?, &words)
    }

    /// Can be read while the kernel runs.
    pub fn read_header(&self) -> Result<Header, EngineError> {
        self.header.all().map(Header)
    }
}
