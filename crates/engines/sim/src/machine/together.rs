//! Runs several blocks at once: those of a cluster, or a whole grid whose blocks wait for one another.

use lanewise_checks::Observer;

use super::{Halt, Machine, Outcome, World};
use crate::code::Code;

/// A block that has begun.
pub struct Resident<'a, 'o> {
    pub block: u64,
    pub code: &'a Code,
    pub machine: Machine,
    pub observer: Observer<'o>,
}

/// What the blocks of one cluster have in common, by rank. It is empty for a block that runs alone.
#[derive(Default)]
pub struct Cluster {
    /// The running block has its own taken out.
    pub shared: Vec<Vec<u8>>,
    /// How often each block has arrived at the cluster's barrier. One that has ended holds nobody up.
    arrivals: Vec<u32>,
    running: usize,
}

impl Cluster {
    pub fn arrive(&mut self) {
        self.arrivals.get_mut(self.running).into_iter().for_each(|count| *count += 1);
    }

    pub fn have_all_arrived(&self, times: u32) -> bool {
        self.arrivals.iter().all(|&count| count >= times)
    }
}

/// Each block in turn runs until it ends, or until it waits for what only another block can do.
fn take_turns(world: World, blocks: &mut [Resident], out: &mut Outcome) -> Result<(), Halt> {
    let size = world.job.launch.cluster.count() as usize;
    let new_cluster = |members: &mut [Resident]| Cluster {
        shared: members.iter_mut().map(|block| std::mem::take(&mut block.machine.scratch.shared)).collect(),
        arrivals: vec![0; size],
        running: 0,
    };
    let mut clusters: Vec<Cluster> = blocks.chunks_mut(size).map(new_cluster).collect();
    let mut waiting: Vec<(usize, &mut Resident)> = blocks.iter_mut().enumerate().collect();
    let mut has_changed = true;
    while !waiting.is_empty() {
        // After a sweep that changed nothing they all wait for ever, which the first is left to find.
        let may_pause = std::mem::take(&mut has_changed);
        for (index, block) in std::mem::take(&mut waiting) {
            let rank = index % size;
            let cluster = &mut clusters[index / size];
            cluster.running = rank;
            std::mem::swap(&mut block.machine.scratch.shared, &mut cluster.shared[rank]);
            let pause = block.machine.resume(world, block.code, &mut block.observer, out, may_pause, cluster)?;
            std::mem::swap(&mut block.machine.scratch.shared, &mut cluster.shared[rank]);
            has_changed |= pause.is_none_or(|pause| pause.has_told_others);
            match pause {
                Some(_) => waiting.push((index, block)),
                None => cluster.arrivals[rank] = u32::MAX,
            }
        }
    }
    Ok(())
}

/// The blocks come cluster by cluster, in order of rank.
pub fn run_together(world: World, blocks: &mut [Resident], out: &mut Outcome) -> Result<(), Halt> {
    for resident in &mut *blocks {
        resident.machine.begin(world, resident.code, resident.block, &mut resident.observer);
    }
    let result = take_turns(world, blocks, out);
    if matches!(result, Ok(()) | Err(Halt::Hung)) {
        blocks.iter_mut().for_each(|block| block.machine.end(world, block.code, &mut block.observer, out));
    }
    result
}
