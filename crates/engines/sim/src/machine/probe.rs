//! The probes: streams of traced threads, the NaN check, and a plan's condition.

use lanewise_checks::{Lanes, Party, Place, WARP, each_lane, first_lane};
use lanewise_plan::{Plan, SegmentId};
use lanewise_ptx::Type;
use lanewise_trace::{Ending, FaultKind, Match, Matches, Request, Stream, Trace, Witness};
use rustc_hash::FxHashSet;

use super::Block;
use super::warp::{Group, Warp};
use crate::code::Node;
use crate::rows::{Row, RowId, lanes_where};
use crate::semantics::is_nan;

/// Empty for a block that is not traced.
#[derive(Default)]
pub struct Streams {
    threads: Vec<(Vec<u32>, Ending)>,
    capacity: usize,
    pub has_cut: bool,
    /// The threads and sites whose pass has been worked out. Only a thread's first fault at a site needs one.
    counted: FxHashSet<(u32, Place)>,
}

impl Streams {
    pub fn new(request: &Request, n_threads: u32) -> Self {
        let ending =
            |thread| if request.traced_threads.contains(&thread) { Ending::Stopped } else { Ending::NotTraced };
        let threads = (0..n_threads).map(|thread| (Vec::new(), ending(thread))).collect();
        Self { threads, capacity: request.words_per_thread(n_threads), ..Self::default() }
    }

    pub fn traced_lanes(&self, warp: usize) -> Lanes {
        let own = self.threads.iter().skip(warp * WARP).take(WARP).enumerate();
        own.fold(0, |lanes, (lane, thread)| lanes | Lanes::from(thread.1 != Ending::NotTraced) << lane)
    }

    pub fn enter(&mut self, warp: &mut Warp, lanes: Lanes, segment: SegmentId, words: u32) {
        for lane in each_lane(lanes & warp.tracing) {
            let (stream, ending) = &mut self.threads[warp.index * WARP + lane];
            if stream.len() + words as usize <= self.capacity {
                stream.push(segment.0);
            } else {
                *ending = Ending::Cut;
                self.has_cut = true;
                warp.tracing &= !(1 << lane);
            }
        }
    }

    pub fn log(&mut self, warp: &Warp, lanes: Lanes, words: &Row) {
        each_lane(lanes & warp.tracing).for_each(|lane| self.threads[warp.index * WARP + lane].0.push(words[lane]));
    }

    pub fn end(&mut self, party: Party, ending: Ending) {
        each_lane(party.lanes).for_each(|lane| self.threads[party.thread(lane) as usize].1 = ending);
    }

    /// How many times a thread had run the site before the pass that it is in.
    pub fn pass(&mut self, plan: &Plan, witness: Witness) -> Option<u32> {
        let (stream, ending) = self.threads.get(witness.thread as usize)?;
        if *ending != Ending::Stopped || !self.counted.insert((witness.thread, Place::of(&witness))) {
            return None;
        }
        let starts = std::iter::successors(Some(0), |&at| Some(at + plan[SegmentId(*stream.get(at)?)].words as usize));
        let passes = starts.filter(|&at| stream.get(at) == Some(&plan[witness.site].segment.0)).count();
        (passes as u32).checked_sub(1)
    }

    pub fn into_trace(self, plan: &Plan, block: u64) -> Trace {
        let streams: Vec<Stream> =
            self.threads.iter().map(|(words, ending)| Stream { words, ending: *ending }).collect();
        Trace::from_streams(plan, block, &streams).expect("the streams name only the plan's own segments")
    }
}

impl Block<'_, '_> {
    #[inline(always)]
    pub(super) fn check_nan(&mut self, warp: &Warp, group: &Group, node: &Node<RowId>, types: &[Type]) {
        let (mut lanes, mut ids) = (group.lanes, node.ins.iter().map(|&id| warp.registers.get(id)));
        for (index, &ty) in types.iter().enumerate() {
            let Some(low) = ids.next() else { return };
            let nans = match ty {
                Type::F64 => {
                    let high = ids.next().unwrap_or(&Row::ZERO);
                    lanes_where(|lane| high[lane] << 1 | u32::from(low[lane] != 0) > 0x7ff << 21)
                }
                Type::F32 => lanes_where(|lane| f32::from_bits(low[lane]).is_nan()),
                _ => lanes_where(|lane| is_nan(ty, low[lane].into())),
            };
            lanes &= if index == 0 { nans } else { !nans };
            if lanes == 0 {
                return;
            }
        }
        self.fault(warp.party(group, self.code).only(lanes), FaultKind::Nan);
    }

    /// A lane's count of tries stops at its first match.
    #[inline(always)]
    pub(super) fn test(&mut self, warp: &mut Warp, node: &Node<RowId>) {
        let trying = warp.registers.lanes & !warp.matched;
        let mask = Row::mask(trying);
        warp.tries = Row::from_fn(|lane| warp.tries[lane].wrapping_sub(mask[lane]));
        warp.matched |= trying & warp.registers.get(node.ins[0]).nonzero();
    }
}

pub fn count_matches(block: u64, warps: &[Warp], matches: &mut Matches) {
    let Some(warp) = warps.iter().find(|warp| warp.matched != 0) else { return };
    let lane = first_lane(warp.matched);
    matches.first.get_or_insert(Match { block, thread: (warp.index * WARP + lane) as u32, hit: warp.tries[lane] });
    matches.blocks.push((block, warps.iter().map(|warp| warp.matched.count_ones()).sum()));
}
