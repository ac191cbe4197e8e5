//! A launch as the hook offers it, and the device's memory while the launching thread waits.

use std::time::Duration;

use anyhow::{Result, ensure};

use super::allocations::Allocations;
use crate::copy::configuration::Configuration;
use crate::copy::gather::{Extent, Memory, extent_at};
use crate::wire::Wire;

pub struct Offer {
    pub symbol: String,
    pub function: u64,
    pub context: u64,
    pub configuration: Configuration,
    /// The stream's number, unless the hook cannot mark its launches.
    pub stream: Option<u64>,
    /// How long the program waited for the answer to its last offer.
    pub last_wait: Duration,
}

impl Offer {
    pub fn read(wire: &mut Wire) -> Result<Self> {
        let symbol = wire.text()?;
        let [function, context] = wire.words()?;
        let configuration = Configuration::read(wire)?;
        let [is_marked, stream, last_wait] = wire.words()?;
        let stream = (is_marked != 0).then_some(stream);
        Ok(Self { symbol, function, context, configuration, stream, last_wait: Duration::from_nanos(last_wait) })
    }
}

pub struct Device<'a> {
    pub wire: &'a mut Wire,
    pub allocations: &'a Allocations,
    /// Those that the hook never heard of, such as another process's, and that the driver has told of since.
    located: Allocations,
    n_questions: u32,
    /// The bytes and the time of each copy so far.
    pub timings: Vec<(u64, Duration)>,
}

/// The status for memory that a graph's copier did not take.
const NOT_COPIED: u64 = 500;
/// A table of pointers into unknown memory would otherwise cost a question for each.
const MAX_QUESTIONS: u32 = 4096;

impl<'a> Device<'a> {
    pub fn new(wire: &'a mut Wire, allocations: &'a Allocations) -> Self {
        Self { wire, allocations, located: Allocations::new(), n_questions: 0, timings: Vec::new() }
    }

    /// Waits for all that comes before the launch in its stream.
    pub fn settled(wire: &'a mut Wire, allocations: &'a Allocations) -> Result<Self> {
        let status = wire.order("settle", &[])?.word()?;
        ensure!(status == 0, "an earlier launch had failed with CUDA error {status}");
        Ok(Self::new(wire, allocations))
    }
}

impl Memory for Device<'_> {
    fn find(&self, pointer: u64) -> Option<Extent> {
        extent_at(self.allocations, pointer).or_else(|| extent_at(&self.located, pointer))
    }

    fn ask_about(&mut self, pointer: u64, is_surely_pointer: bool) -> Option<Extent> {
        self.n_questions = Some(self.n_questions + 1).filter(|&count| count <= MAX_QUESTIONS)?;
        let [mut start, bytes] = self.wire.order("locate", &[pointer, is_surely_pointer.into()]).ok()?.words().ok()?;
        let mut end = start + bytes;
        // What the driver knows as one allocation may have known parts, as a pool has.
        for known in [self.allocations, &self.located] {
            start = start.max(known.range(..=pointer).next_back().map_or(0, |(address, bytes)| address + bytes));
            end = end.min(known.range(pointer..).next().map_or(u64::MAX, |(address, _)| *address));
        }
        self.located.extend((start < end).then_some((start, end.wrapping_sub(start))));
        self.find(pointer)
    }

    fn read(&mut self, Extent { address, bytes, .. }: Extent) -> Result<Vec<u8>> {
        let mut contents = Vec::with_capacity(bytes as usize);
        self.wire.order("read", &[address, bytes])?;
        while (contents.len() as u64) < bytes {
            let [status, nanoseconds] = self.wire.words()?;
            let piece = self.wire.bytes()?;
            ensure!(status != NOT_COPIED, "its graph cannot be held, and it reaches memory that could not be foreseen");
            ensure!(status == 0, "its memory at {address:#x} cannot be read: CUDA error {status}");
            self.timings.push((piece.len() as u64, Duration::from_nanos(nanoseconds)));
            contents.extend(piece);
        }
        Ok(contents)
    }
}
