//! A launch as the hook offers it, and the device's memory while the launching thread waits.

use std::time::Duration;

use anyhow::{Result, ensure};
use lanewise_launch::Dim3;

use super::allocations::Allocations;
use crate::gather::{Extent, Memory, extent_at};
use crate::wire::Wire;

pub struct Offer {
    pub symbol: String,
    pub function: u64,
    pub context: u64,
    pub grid: Dim3,
    pub block: Dim3,
    pub shared_bytes: u32,
    pub arguments: Vec<Vec<u8>>,
    /// The stream's number, unless the hook cannot mark its launches.
    pub stream: Option<u64>,
    /// How long the program waited for the answer to its last offer.
    pub last_wait: Duration,
}

impl Offer {
    pub fn read(wire: &mut Wire) -> Result<Self> {
        let (symbol, [function, context], grid, block) = (wire.text()?, wire.words()?, wire.size()?, wire.size()?);
        let (shared_bytes, arguments, [is_marked, stream]) =
            (wire.word()? as u32, wire.list(Wire::bytes)?, wire.words()?);
        let (stream, last_wait) = ((is_marked != 0).then_some(stream), Duration::from_nanos(wire.word()?));
        Ok(Self { symbol, function, context, grid, block, shared_bytes, arguments, stream, last_wait })
    }
}

pub struct Device<'a> {
    pub wire: &'a mut Wire,
    pub allocations: &'a Allocations,
    /// The bytes and the time of each copy so far.
    pub timings: Vec<(u64, Duration)>,
}

impl<'a> Device<'a> {
    /// Waits for all that comes before the launch in its stream.
    pub fn settled(wire: &'a mut Wire, allocations: &'a Allocations) -> Result<Self> {
        let status = wire.order("settle", &[])?.word()?;
        ensure!(status == 0, "an earlier launch had failed with CUDA error {status}");
        Ok(Self { wire, allocations, timings: Vec::new() })
    }
}

impl Memory for Device<'_> {
    fn find(&self, pointer: u64) -> Option<Extent> {
        extent_at(self.allocations, pointer)
    }

    fn read(&mut self, Extent { address, bytes, .. }: Extent) -> Result<Vec<u8>> {
        let mut contents = Vec::with_capacity(bytes as usize);
        self.wire.order("read", &[address, bytes])?;
        while (contents.len() as u64) < bytes {
            let ([status, nanoseconds], piece) = (self.wire.words()?, self.wire.bytes()?);
            ensure!(status == 0, "its memory at {address:#x} cannot be read: CUDA error {status}");
            self.timings.push((piece.len() as u64, Duration::from_nanos(nanoseconds)));
            contents.extend(piece);
        }
        Ok(contents)
    }
}
