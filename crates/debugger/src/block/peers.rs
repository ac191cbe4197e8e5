//! What the other blocks of a cluster write in this block's shared memory, as their own traces tell.

use lanewise_plan::AccessKind;
use lanewise_ptx::Space;
use lanewise_trace::{Address, Ending, Region};
use rustc_hash::FxHashSet;

use super::Block;
use super::index::WORD_BYTES;

impl Block {
    /// `None` where the traces cannot tell.
    pub(super) fn peers_write(&self, region: &Region, address: Address) -> Option<bool> {
        if region.space != Space::Shared || !self.subject.plan.reaches_peers {
            return Some(false);
        }
        let words = self.peer_writes.get_or_init(|| self.words_that_peers_write());
        Some(words.as_ref()?.contains(&address.word()))
    }

    fn words_that_peers_write(&self) -> Option<FxHashSet<u64>> {
        let subject = &self.subject;
        let run = &self.recording.run;
        let (cluster, rank) = subject.launch.cluster_of(self.index());
        let accesses = subject.accesses.iter().filter_map(|&site| Some((site, subject.access(site)?)));
        let writes: Vec<_> = accesses.filter(|(_, access)| access.kind != AccessKind::Load).collect();
        let mut words = FxHashSet::default();
        for peer in (0..subject.launch.cluster.count() as u32).filter(|&peer| peer != rank) {
            let trace = run.trace(subject.launch.block_in(cluster, peer))?;
            for thread in 0..trace.n_threads() {
                if matches!(trace.ending(thread), Ending::Cut | Ending::NotTraced) {
                    return None;
                }
                for &(site, access) in &writes {
                    let n_passes = trace.path(thread).positions(subject.plan[site].segment).len() as u32;
                    let addresses = (0..n_passes).filter_map(|pass| trace.value(thread, access.address, pass));
                    let admitted = addresses.filter(|&address| !Address(address).is_refused());
                    let in_peers = admitted.filter_map(|address| run.layout.peer_of(&subject.launch, address));
                    for (_, start) in in_peers.filter(|&(target, _)| target == rank) {
                        words.extend(start / WORD_BYTES..(start + u64::from(access.bytes)).div_ceil(WORD_BYTES));
                    }
                }
            }
        }
        Some(words)
    }
}
