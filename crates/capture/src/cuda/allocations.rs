//! Follows a program's allocations from the hook's news of them.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};

use anyhow::{Result, bail};

use crate::copy::gather::words;

/// Sizes, by address.
pub type Allocations = BTreeMap<u64, u64>;

pub fn follow(allocations: &mut Allocations, news: &str, address: u64, bytes: u64) -> Result<()> {
    // Whatever was there has gone, though perhaps with its whole context and with no word.
    let end = address + bytes.max(1);
    let gone: Vec<(u64, u64)> = allocations
        .range(..end)
        .rev()
        .map(|(&at, &size)| (at, size))
        .take_while(|(at, size)| at + size > address)
        .collect();
    for (at, _) in &gone {
        allocations.remove(at);
    }
    match news {
        "allocated" | "mapped" if address == 0 || bytes == 0 => {}
        "allocated" => drop(allocations.insert(address, bytes)),
        // Allocators that grow map piece after piece, and an array may lie across them.
        "mapped" => {
            let before = allocations.range(..address).next_back().filter(|&(at, size)| at + size == address);
            let start = before.map_or(address, |(&at, _)| at);
            let after = allocations.remove(&end).unwrap_or(0);
            allocations.insert(start, end + after - start);
        }
        "freed" if bytes == 0 => {}
        "freed" => {
            let rests = gone.iter().flat_map(|&(at, size)| [at..address, end..at + size]);
            allocations.extend(rests.filter(|rest| !rest.is_empty()).map(|rest| (rest.start, rest.end - rest.start)));
        }
        _ => bail!("the CUDA hook made an unknown call, `{news}`"),
    }
    Ok(())
}

/// What PyTorch's and CuPy's allocators have said of their blocks.
#[derive(Default)]
pub struct Pools {
    /// For the launch that is offered next.
    pub now: Vec<u8>,
    /// By kernel and arguments. A graph's tensors share memory over time, so a launch has those of its recording.
    recorded: HashMap<String, HashMap<Vec<Vec<u8>>, Vec<u8>>>,
}

impl Pools {
    /// Each answer takes the allocator some time. A graph's further launches of one kernel get the pool's own bounds.
    const MAX_RECORDED: usize = 16;

    pub fn has_room_to_record(&self, symbol: &str) -> bool {
        self.recorded.get(symbol).is_none_or(|recorded| recorded.len() < Self::MAX_RECORDED)
    }

    pub fn record(&mut self, symbol: &str, arguments: &[Vec<u8>]) {
        if !self.now.is_empty() {
            let recorded = self.recorded.entry(symbol.to_owned()).or_default();
            recorded.insert(arguments.to_vec(), std::mem::take(&mut self.now));
        }
    }

    pub fn recall(&mut self, symbol: &str, arguments: &[Vec<u8>]) {
        self.now = self.recorded.get(symbol).and_then(|recorded| recorded.get(arguments)).cloned().unwrap_or_default();
    }
}

/// With a pool's blocks in place of the pool. `blocks` has three words for each: its address, its size, and how much
/// of it was asked for.
pub fn with_pools<'a>(allocations: &'a Allocations, blocks: &[u8]) -> Result<Cow<'a, Allocations>> {
    let mut carved = Cow::Borrowed(allocations);
    for &[address, bytes, requested] in Vec::from_iter(words(blocks)).as_chunks().0 {
        follow(carved.to_mut(), "freed", address, bytes)?;
        follow(carved.to_mut(), "allocated", address, requested)?;
    }
    Ok(carved)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mapped_pieces_join_and_split_while_allocations_stay_apart() {
        let after = |events: &[(&str, u64, u64)]| {
            let mut allocations = BTreeMap::new();
            events.iter().for_each(|&(news, address, bytes)| follow(&mut allocations, news, address, bytes).unwrap());
            allocations.into_iter().collect::<Vec<_>>()
        };
        assert_eq!(
            after(&[("allocated", 10, 10), ("allocated", 20, 10), ("allocated", 40, 5), ("freed", 40, 0)]),
            [(10, 10), (20, 10)]
        );
        assert_eq!(after(&[("allocated", 10, 10), ("allocated", 15, 10)]), [(15, 10)]);
        assert_eq!(after(&[("mapped", 10, 10), ("mapped", 30, 10), ("mapped", 20, 10)]), [(10, 30)]);
        assert_eq!(after(&[("mapped", 10, 10), ("mapped", 20, 20), ("freed", 20, 10)]), [(10, 10), (30, 10)]);
    }

    #[test]
    fn a_tensor_ends_where_its_own_bytes_do() {
        let blocks = [1024u64, 512, 400, 1536, 512, 512].map(u64::to_le_bytes).concat();
        let pool = Allocations::from([(16, 8), (1024, 1024)]);
        assert_eq!(*with_pools(&pool, &blocks).unwrap(), Allocations::from([(16, 8), (1024, 400), (1536, 512)]));
    }
}
