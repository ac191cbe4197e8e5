//! Barriers and warp exchanges. Lanes wait at their own instruction, and may meet lanes that wait at another.

use lanewise_checks::{Arrival, Exchange, Gathering, Lanes, first_lane};
use lanewise_plan::BARRIERS;
use lanewise_trace::FaultKind;

use super::Block;
use super::interpret::Next;
use super::warp::{Group, State, Warp};
use crate::code::{Kind, Node};
use crate::rows::{Row, RowId, lanes_where};
use crate::semantics::Collective;

impl Block<'_, '_> {
    #[inline(always)]
    pub(super) fn barrier(
        &mut self,
        warp: &mut Warp,
        group: &mut Group,
        node: &Node<RowId>,
        waits: bool,
        is_aligned: bool,
    ) -> Next {
        let [id, threads] = [0, 1].map(|index| warp.registers.get(node.ins[index])[first_lane(group.lanes)]);
        let most_threads = self.world.job.launch.block.count().next_multiple_of(32);
        if id >= BARRIERS || threads % 32 != 0 || u64::from(threads) > most_threads {
            let kind = FaultKind::BadBarrier { id, threads: (threads != 0).then_some(threads) };
            self.kill(warp, warp.party(group, self.code), kind);
            return Next::Gone;
        }
        let votes = if node.outs.is_empty() { 0 } else { warp.registers.get(node.ins[2]).nonzero() & group.lanes };
        let arrival = Arrival { party: warp.party(group, self.code), waits, is_aligned, votes };
        self.scratch.rendezvous.arrive(id, (threads != 0).then_some(threads), arrival);
        if waits {
            group.state = State::AtBarrier;
            return Next::Reschedule;
        }
        if self.code.variant.is_observed {
            self.observer.pass_by(arrival.party);
        }
        // Those who wait for this arrival are released between turns, before these lanes can arrive again.
        group.pc += 1;
        Next::EndTurn
    }

    pub(super) fn gather(&mut self, warp: &mut Warp, group: &mut Group, gathering: Gathering) -> Next {
        let party = warp.party(group, self.code);
        self.scratch.rendezvous.gather(gathering, party);
        if self.code.variant.is_observed {
            self.observer.gather(party, gathering);
        }
        if gathering.waits() {
            group.state = State::AtBarrier;
            return Next::Reschedule;
        }
        group.pc += 1;
        Next::EndTurn
    }

    #[inline]
    pub(super) fn release_barriers(&mut self, warps: &mut [Warp]) {
        while let Some(release) = self.scratch.rendezvous.take_release() {
            self.scratch.barrier_passes += warps.len() as u64;
            match release.gathering {
                Some(Gathering::ClusterArrival) => {
                    self.cluster.arrive();
                    self.has_changed_global = true;
                }
                Some(Gathering::ClusterWait) => self.scratch.cluster_waits += 1,
                Some(Gathering::Team(_)) | None => {}
            }
            if self.code.variant.is_observed {
                self.observer.barrier(&release, self.scratch.rendezvous.finished());
            }
            let count =
                |lanes: fn(&Arrival) -> Lanes| release.arrivals.iter().map(|arrival| lanes(arrival).count_ones()).sum();
            for Arrival { party, .. } in release.arrivals.iter().filter(|arrival| arrival.waits) {
                let live = self.scratch.rendezvous.live(party.warp);
                warps[party.warp].resume(self.code, party.lanes, live, |kind, _| match kind {
                    Kind::Barrier { reduction: Some(reduction), .. } => Row::splat(
                        reduction.result(count(|arrival| arrival.votes), count(|arrival| arrival.party.lanes)),
                    ),
                    _ => Row::ZERO,
                });
            }
        }
    }

    #[inline(always)]
    pub(super) fn exchange(
        &mut self,
        warp: &mut Warp,
        group: &mut Group,
        node: &Node<RowId>,
        collective: &Collective,
    ) -> Next {
        let masks = warp.registers.get(node.ins[0]);
        let live = self.scratch.rendezvous.live(warp.index);
        let mask = masks[first_lane(group.lanes)];
        if self.code.variant.is_observed {
            self.observer.offer(warp.party(group, self.code), masks);
        }
        if mask & live & !group.lanes == 0 && group.lanes & lanes_where(|lane| masks[lane] != mask) == 0 {
            self.scratch.operands.clear();
            self.scratch.operands.extend(node.ins[1..].iter().map(|&id| *warp.registers.get(id)));
            self.collect(warp.index, collective, Exchange { mask, present: group.lanes, kind: collective.kind });
            node.outs.iter().zip(&self.scratch.results).for_each(|(&id, row)| warp.registers.set(id, row));
            return Next::Step;
        }
        self.scratch.rendezvous.offer(warp.index, group.lanes, masks, collective.kind);
        warp.groups.push(Group { state: State::AtExchange, ..group.split(group.lanes) });
        self.complete_exchanges(warp);
        Next::Gone
    }

    fn collect(&mut self, warp: usize, collective: &Collective, exchange: Exchange) {
        self.scratch.results.resize(collective.result_rows, Row::ZERO);
        (collective.run)(&self.scratch.operands, exchange.present, &mut self.scratch.results);
        if self.code.variant.is_observed {
            let sources = self.scratch.results.get(2).filter(|_| collective.is_shuffle).map(|row| &row.0);
            self.needs_flow |=
                self.observer.exchange(warp, exchange, self.scratch.rendezvous.live(warp), sources).is_err();
        }
    }

    #[inline]
    pub(super) fn complete_exchanges(&mut self, warp: &mut Warp) {
        while let Some(exchange) = self.scratch.rendezvous.take_exchange(warp.index) {
            self.complete(warp, exchange);
        }
    }

    fn complete(&mut self, warp: &mut Warp, exchange: Exchange) {
        let mut kind = None;
        for group in warp.groups.iter().filter(|group| group.lanes & exchange.present != 0) {
            let node = self.code.node(group.pc);
            let mask = Row::mask(group.lanes);
            self.scratch.operands.resize(node.ins.len() - 1, Row::ZERO);
            for (operand, id) in self.scratch.operands.iter_mut().zip(&node.ins[1..]) {
                operand.blend(&warp.registers.rows[id.index(group.frame.rows.0)], &mask);
            }
            kind = Some(&node.kind);
        }
        if let Some(Kind::Exchange(collective)) = kind {
            self.collect(warp.index, collective, exchange);
        }
        let live = self.scratch.rendezvous.live(warp.index);
        warp.resume(self.code, exchange.present, live, |_, index| self.scratch.results[index]);
    }

    /// When nobody can run, lets one exchange go on without the lanes that it waits for. False if there is none.
    pub(super) fn force_exchange(&mut self, warps: &mut [Warp]) -> bool {
        let Some((index, exchange)) = self.scratch.rendezvous.take_stuck_exchange() else { return false };
        let (warp, Exchange { mask, present, .. }) = (&mut warps[index], exchange);
        for group in warp.groups.iter().filter(|group| group.lanes & present != 0) {
            self.fault(
                warp.party(group, self.code).only(present),
                FaultKind::BadWarpMask { mask, present, source: None },
            );
        }
        self.complete(warp, exchange);
        true
    }
}
