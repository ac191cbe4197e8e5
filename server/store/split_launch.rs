//! A launch with each large allocation in a file of its own, so that none is copied and equal ones are kept once.

use std::collections::BTreeMap;

use lanewise_launch::upgrade::Launch2;
use lanewise_launch::{Allocation, Launch};
use lanewise_stored::{Buffer, Stored};
use serde::{Deserialize, Serialize};

use super::Hash;

/// A smaller allocation is not worth a file and its two syncs.
const MIN_BUFFER_BYTES: usize = 64 << 10;

#[derive(Serialize, Deserialize)]
pub struct SplitLaunch<L = Launch> {
    /// Its large allocations are empty.
    launch: L,
    /// The file that has each one's bytes, by its index.
    pub buffers: BTreeMap<usize, Hash>,
}

impl SplitLaunch {
    pub fn of<E>(launch: &Launch, put: impl Fn(&[u8]) -> Result<Hash, E>) -> Result<Self, E> {
        let is_large = |allocation: &Allocation| allocation.bytes.len() >= MIN_BUFFER_BYTES;
        let mut buffers = BTreeMap::new();
        for (index, allocation) in launch.allocations.iter().enumerate().filter(|(_, allocation)| is_large(allocation))
        {
            buffers.insert(index, put(&Buffer(allocation.bytes.as_slice().into()).to_bytes())?);
        }
        let launch =
            launch.with_bytes(|allocation| if is_large(allocation) { Vec::new() } else { allocation.bytes.clone() });
        Ok(Self { launch, buffers })
    }

    pub fn join<E>(self, load: impl Fn(&Hash) -> Result<Buffer<'static>, E>) -> Result<Launch, E> {
        let Self { mut launch, buffers } = self;
        for (index, allocation) in launch.allocations.iter_mut().enumerate() {
            if let Some(hash) = buffers.get(&index) {
                allocation.bytes = load(hash)?.0.into_owned();
            }
        }
        Ok(launch)
    }
}

impl Stored for SplitLaunch {
    const NAME: &'static str = "split launch";
    const VERSION: u32 = Launch::VERSION;

    fn upgrade(version: u32, plain: &[u8]) -> Option<Result<Self, lanewise_stored::Error>> {
        let old = (version == 2).then(|| lanewise_stored::decode::<SplitLaunch<Launch2>>(Self::NAME, plain))?;
        Some(old.map(|old| Self { launch: old.launch.into(), buffers: old.buffers }))
    }
}
