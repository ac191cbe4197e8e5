//! Hears what a built program does in its streams, as `native/cuda/steps.h` tells it.

use std::collections::HashMap;

use anyhow::Result;
use lanewise_launch::StepWork;

use super::allocations::Allocations;
use crate::copy::gather::extent_at;
use crate::shared::Shared;
use crate::streams::{Footprint, LEGACY, Rows, Side, Stream, Streams, Verb};
use crate::wire::Wire;

pub struct Steps<'a> {
    shared: &'a Shared<'a>,
    streams: Streams,
    /// By the hook's id, which is 0 for the default stream.
    numbers: HashMap<u64, Stream>,
    /// By step, from the end of a kept launch until the hook names its stream.
    footprints: HashMap<u64, Footprint>,
}

/// `None` for plain host memory.
fn side(allocations: &Allocations, rows: Rows, verb: Verb) -> Option<Side> {
    let found = extent_at(allocations, rows.address)?;
    let extent = found.address..found.address + found.bytes;
    (rows.end() <= extent.end).then_some(Side { extent, rows, verb })
}

impl<'a> Steps<'a> {
    pub fn new(shared: &'a Shared<'a>) -> Self {
        Self { shared, streams: Streams::new(), numbers: HashMap::from([(0, LEGACY)]), footprints: HashMap::new() }
    }

    pub fn expect_launch(&mut self, step: u64, footprint: Footprint) {
        self.footprints.insert(step, footprint);
    }

    pub fn add_allocation(&mut self, address: u64, bytes: u64) {
        self.streams.add_allocation(address, bytes, self.shared);
    }

    pub fn hear(&mut self, wire: &mut Wire, allocations: &Allocations) -> Result<()> {
        let shared = self.shared;
        let news = wire.text()?;
        let [id, is_non_blocking, subject, pitch, source, source_pitch, width, count] = wire.words()?;
        let n_known = self.numbers.len() as Stream;
        let stream = (*self.numbers.entry(id).or_insert(n_known)).into();
        if is_non_blocking != 0 {
            self.streams.hear("non-blocking", [stream, 0])?;
        }
        self.streams.hear("work", [stream, 0])?;
        let written = || side(allocations, Rows { address: subject, pitch, width, count }, Verb::Write);
        match news.as_str() {
            "launch" => self.streams.add_launch(subject, self.footprints.remove(&subject), shared),
            "quiet launch" => {
                let step = shared.ledger().pass(subject as usize);
                self.streams.add_launch(step, None, shared);
            }
            "copy" => {
                let read = side(allocations, Rows { address: source, pitch: source_pitch, width, count }, Verb::Read);
                self.streams.add_transfer(StepWork::Copy, read.into_iter().chain(written()).collect(), shared);
                if written().is_none() {
                    self.streams.wait_for_current();
                }
            }
            "set" => self.streams.add_transfer(StepWork::Set, Vec::from_iter(written()), shared),
            "free" => {
                let freed = allocations.get(&subject).map(|&bytes| Rows::one(subject, bytes));
                if let Some(freed) = freed.and_then(|rows| side(allocations, rows, Verb::Free)) {
                    self.streams.add_transfer(StepWork::Free, vec![freed], shared);
                }
            }
            "other copy" => self.streams.add_unknown(StepWork::Copy, shared),
            "graph" => {
                shared.ledger().chronicle.misses_steps = true;
                self.streams.add_unknown(StepWork::Graph, shared);
            }
            "unknown order" => self.streams.lose_track(),
            order => self.streams.hear(order, [stream, subject])?,
        }
        Ok(())
    }
}
