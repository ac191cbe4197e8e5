//! The inner loop: one warp's turn, one group at a time.

use lanewise_trace::{Ending, FaultKind};

use super::warp::{Group, State, Warp};
use super::{Block, CHECK_INTERVAL, Halt, POLL_COST, access};
use crate::code::{Arms, Kind, Node, Op};
use crate::memory::local_address;
use crate::rows::{Registers, Row, RowId, any_lane, lanes_where, split};

/// Each reading of a clock is this much later than the last, so that a loop that waits for one ends.
const CLOCK_TICKS: u64 = 1 << 10;
const MAX_SHORT_ARMS_OPS: u32 = 6;

/// What becomes of a group after an operation.
pub enum Next {
    /// It goes on to the next operation.
    Step,
    /// It has a new place or state, and goes back among the warp's groups.
    Reschedule,
    /// Its lanes have ended, or are in other groups.
    Gone,
    /// As `Reschedule`, and the warp's turn ends.
    EndTurn,
}

impl Block<'_, '_> {
    pub(super) fn turn(&mut self, warp: &mut Warp, slice: i64) -> Result<(), Halt> {
        warp.has_yielded = warp.groups.iter().any(|group| group.state == State::Yielded);
        warp.groups
            .iter_mut()
            .filter(|group| group.state == State::Yielded)
            .for_each(|group| group.state = State::Ready);
        (self.budget, warp.is_polling) = (slice, false);
        let is_suspicious = self.is_suspicious();
        self.scratch.lap.begin(is_suspicious.then_some(warp), self.code);
        run_groups(self, warp, slice)
    }

    /// Whether a group is back where its turn began, with nothing changed that could steer it another way.
    #[inline(never)]
    fn has_come_round(&mut self, warp: &Warp, lanes: u32, pc: u32) -> bool {
        let has_changed_memory = self.code.is_steered_by_memory && (self.has_changed_shared || self.has_changed_global);
        self.scratch.lap.is_watched = !has_changed_memory;
        !has_changed_memory && self.scratch.lap.is_complete(warp, self.code, lanes, pc)
    }

    /// For an operation that only computes or counts, in the selected lanes.
    #[inline(always)]
    fn compute(&mut self, op: &Op, registers: &mut Registers) {
        match op {
            Op::Compute(kernel, rows) => (kernel.run)(rows, registers),
            &Op::Move { to, from } => {
                let row = *registers.get(from);
                registers.set(to, &row);
            }
            Op::Count(counter) => {
                let hits = &mut self.out.hits[counter.0 as usize];
                hits.threads += u64::from(registers.lanes.count_ones());
                hits.warps += u64::from(registers.lanes != 0);
            }
            _ => unreachable!("no other operation is given"),
        }
    }

    /// Puts the lanes that have no fuel left last among the warp's groups.
    #[cold]
    fn run_dry(warp: &mut Warp, mut group: Group, dry: u32) -> Halt {
        let dry = group.split(dry);
        warp.groups.extend([group, dry].into_iter().filter(|group| group.lanes != 0));
        Halt::Hung
    }

    #[inline(always)]
    fn other(&mut self, warp: &mut Warp, group: &mut Group, node: &Node<RowId>) -> Result<Next, Halt> {
        let registers = &mut warp.registers;
        match &node.kind {
            Kind::Access(access) => access::perform(self, warp, group, node, access)?,
            &Kind::Call { callee, frame_end } => return Ok(self.call(warp, group, node, callee, frame_end)),
            Kind::Return => return Ok(self.return_from(warp, group, node)),
            Kind::Switch(targets) => return Ok(self.switch(warp, group, node, targets)),
            &Kind::Barrier { waits, is_aligned, .. } => return Ok(self.barrier(warp, group, node, waits, is_aligned)),
            Kind::Exchange(collective) => return Ok(self.exchange(warp, group, node, collective)),
            Kind::External(external) => return Ok(self.external(warp, group, node, external)),
            Kind::Exit => {
                self.end(warp, warp.party(group, self.code), Ending::Finished);
                return Ok(Next::Gone);
            }
            Kind::Trap => {
                self.kill(warp, warp.party(group, self.code), FaultKind::Trap);
                return Ok(Next::Gone);
            }
            Kind::FrameStart => registers.set(node.outs[0], &Row::splat(group.frame.local)),
            Kind::ActiveMask => registers.set(node.outs[0], &Row::splat(group.lanes)),
            Kind::Clock => {
                warp.clock += CLOCK_TICKS;
                node.outs.iter().zip(split(warp.clock)).for_each(|(&id, word)| registers.set(id, &Row::splat(word)));
            }
            &Kind::Enter { segment, words } => self.scratch.streams.enter(warp, group.lanes, segment, words),
            Kind::Log => {
                node.ins.iter().for_each(|&id| self.scratch.streams.log(warp, group.lanes, warp.registers.get(id)))
            }
            Kind::Nan(types) => self.check_nan(warp, group, node, types),
            Kind::Test => self.test(warp, node),
            Kind::Flow(flow) => self.follow(warp, group, node, flow),
            Kind::Renew(bytes) => self.renew(warp, group, bytes),
            &Kind::Gather(gathering) => return Ok(self.gather(warp, group, gathering)),
            &Kind::Require { is_error } => self.require(warp, group, node, is_error),
            &Kind::Note(event) => self.note(warp, group, node, event),
            &Kind::Fence(fence) => self.observer.fence(warp.party(group, self.code), fence),
            Kind::Begin => {}
            Kind::LoadLocal(_)
            | Kind::StoreLocal(_)
            | Kind::Label(_)
            | Kind::Jump(_)
            | Kind::Branch { .. }
            | Kind::Fuel
            | Kind::Count(_)
            | Kind::Move
            | Kind::Compute(_) => {
                unreachable!("the linker gives these kinds forms of their own")
            }
        }
        Ok(Next::Step)
    }
}

#[multiversion::multiversion(targets(
    "x86_64+avx512f+avx512bw+avx512dq+avx512vl+avx2+fma+bmi1+bmi2+lzcnt+popcnt",
    "x86_64+avx2+fma+bmi1+bmi2+lzcnt+popcnt"
))]
fn run_groups(block: &mut Block<'_, '_>, warp: &mut Warp, slice: i64) -> Result<(), Halt> {
    let ops = block.code.ops.as_slice();
    let checks_locals = block.world.job.request.checks.uninitialized;
    #[allow(unused_unsafe)]
    let nonzero = |row: &Row| {
        #[cfg(target_arch = "x86_64")]
        if multiversion::target::target_cfg_f!(target_feature = "avx512f") {
            // SAFETY: this copy of the function runs only where the processor has that.
            return unsafe { row.nonzero_by_avx512() };
        }
        row.nonzero()
    };
    'groups: while let Some((mut group, mut limit)) = warp.take_next() {
        warp.registers.select(group.frame.rows.0, group.lanes, block.scratch.rendezvous.live(warp.index));
        let mut pc = group.pc;
        loop {
            if pc >= limit {
                let Some(next) = warp.give_way(&mut group, pc) else { break };
                (pc, limit) = (group.pc, next);
                warp.registers.select(group.frame.rows.0, group.lanes, block.scratch.rendezvous.live(warp.index));
            }
            let op = &ops[pc as usize];
            pc += 1;
            if let Op::Compute(kernel, rows) = op {
                (kernel.run)(rows, &mut warp.registers);
                continue;
            }
            match op {
                Op::Compute(..) | Op::Move { .. } | Op::Count(_) => block.compute(op, &mut warp.registers),
                &Op::LoadLocal { to, word } => {
                    if checks_locals {
                        block.observer.read_local(warp.index, group.lanes, local_address(4 * word))?;
                    }
                    warp.registers.set(to, &warp.local[word as usize]);
                }
                &Op::StoreLocal { word, from } => {
                    if checks_locals {
                        block.observer.write_local(warp.index, group.lanes, local_address(4 * word));
                    }
                    warp.local[word as usize].blend(warp.registers.get(from), &warp.registers.mask);
                }
                &Op::Jump(target) => pc = target,
                &Op::Branch { question, ref rows, target, is_negated, arms } => {
                    let holds = question.ask(rows, &warp.registers, nonzero);
                    let taken = group.lanes & (holds ^ u32::from(is_negated).wrapping_neg());
                    let is_worth_both = |arms: &Arms| {
                        // The last lanes in a loop agree only by chance, and a wrong guess costs more than a short arm.
                        let is_guesswork = !warp.registers.is_alone && arms.join - pc <= MAX_SHORT_ARMS_OPS;
                        arms.join <= limit && (is_guesswork || taken != 0 && taken != group.lanes)
                    };
                    if let Some(Arms { first_end, join }) = arms.filter(is_worth_both) {
                        for (lanes, start, end) in [(group.lanes & !taken, pc, first_end), (taken, target, join)] {
                            warp.registers.select(group.frame.rows.0, lanes, !0);
                            for op in &ops[start as usize..end as usize] {
                                block.compute(op, &mut warp.registers);
                            }
                        }
                        warp.registers.select(
                            group.frame.rows.0,
                            group.lanes,
                            block.scratch.rendezvous.live(warp.index),
                        );
                        pc = join;
                    } else if taken == group.lanes {
                        pc = target;
                    } else if taken != 0 {
                        // The lanes that go further wait, and the rest run on until they get there.
                        let (waiting, later) = if target > pc { (taken, target) } else { (group.lanes & !taken, pc) };
                        warp.part(&mut group, waiting, later);
                        warp.registers.select(group.frame.rows.0, group.lanes, !0);
                        (pc, limit) = (pc.min(target), limit.min(later));
                    }
                }
                Op::Fuel => {
                    if any_lane(|lane| u32::from(warp.fuel[lane] == 0) & warp.registers.mask[lane]) {
                        let dry = group.lanes & lanes_where(|lane| warp.fuel[lane] == 0);
                        return Err(Block::run_dry(warp, Group { pc: pc - 1, ..group }, dry));
                    }
                    warp.fuel = Row::from_fn(|lane| warp.fuel[lane].wrapping_add(warp.registers.mask[lane]));
                    warp.is_polling |= warp.has_polled;
                    block.budget -= if std::mem::take(&mut warp.has_polled) { POLL_COST } else { 1 };
                    block.passes += 1;
                    if block.passes.is_multiple_of(CHECK_INTERVAL) {
                        block.look_around()?;
                        if block.is_out_of_time {
                            let everyone = group.lanes;
                            return Err(Block::run_dry(warp, Group { pc: pc - 1, ..group }, everyone));
                        }
                    }
                    if block.budget <= 0 || block.scratch.lap.is_watched && block.has_come_round(warp, group.lanes, pc)
                    {
                        (block.budget, group.state) = (slice, State::Yielded);
                        break;
                    }
                }
                Op::Other(node) => {
                    group.pc = pc - 1;
                    let next = block.other(warp, &mut group, node)?;
                    match next {
                        Next::Step => continue,
                        Next::Reschedule | Next::EndTurn => warp.groups.push(group),
                        Next::Gone => {}
                    }
                    if matches!(next, Next::EndTurn) {
                        return Ok(());
                    }
                    continue 'groups;
                }
            }
        }
        warp.groups.push(Group { pc, ..group });
    }
    Ok(())
}
