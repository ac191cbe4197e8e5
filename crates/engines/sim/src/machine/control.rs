//! Calls, returns and jumps through tables.

use lanewise_plan::FunctionId;
use lanewise_trace::FaultKind;

use super::Block;
use super::interpret::Next;
use super::warp::{Group, Warp};
use crate::code::Node;
use crate::memory::MAX_LOCAL_BYTES;
use crate::rows::{Registers, Row, RowId};

const MAX_CALL_DEPTH: usize = 1024;
/// 16 MiB of registers for each warp.
const MAX_ROWS: u32 = 1 << 17;

/// Copies rows of another frame to the selected one. Those for which there is no source become zero.
#[inline(always)]
fn pass(registers: &mut Registers, to: &[RowId], from: &[RowId], from_frame: u32) {
    for (index, &id) in to.iter().enumerate() {
        let row = from.get(index).map_or(Row::ZERO, |source| registers.rows[source.index(from_frame)]);
        registers.set(id, &row);
    }
}

impl Block<'_, '_> {
    #[inline(always)]
    fn enter(
        &mut self,
        warp: &mut Warp,
        group: &mut Group,
        callee: FunctionId,
        arguments: &[RowId],
        frame_end: u32,
    ) -> Next {
        let routine = self.code.routines[callee.index()].unwrap_or_default();
        let caller = group.frame;
        let local = caller.local + frame_end;
        if group.calls.len() == MAX_CALL_DEPTH
            || local + routine.local_bytes > MAX_LOCAL_BYTES
            || caller.rows.1 > MAX_ROWS
        {
            self.kill(warp, warp.party(group, self.code), FaultKind::StackOverflow);
            return Next::Gone;
        }
        group.calls.push((group.pc, caller));
        (group.pc, group.frame) = (routine.start + 1, warp.make_room(caller.rows.1, local, routine));
        warp.registers.select(group.frame.rows.0, group.lanes, self.scratch.rendezvous.live(warp.index));
        pass(&mut warp.registers, &self.code.node(routine.start).outs, arguments, caller.rows.0);
        Next::Reschedule
    }

    #[inline(always)]
    pub(super) fn call(
        &mut self,
        warp: &mut Warp,
        group: &mut Group,
        node: &Node<RowId>,
        callee: Option<FunctionId>,
        frame_end: u32,
    ) -> Next {
        match callee {
            Some(callee) => self.enter(warp, group, callee, &node.ins, frame_end),
            None => self.call_through_pointer(warp, group, node, frame_end),
        }
    }

    fn call_through_pointer(&mut self, warp: &mut Warp, group: &mut Group, node: &Node<RowId>, frame_end: u32) -> Next {
        let (pointer, arguments) = node.ins.split_at(2);
        for (address, lanes) in Warp::partition(group.lanes, |lane| warp.registers.value(pointer, lane)) {
            let mut part = group.split(lanes);
            match self.world.map.function_at(address) {
                Some(callee) => {
                    if let Next::Reschedule = self.enter(warp, &mut part, callee, arguments, frame_end) {
                        warp.groups.push(part);
                    }
                }
                None => self.kill(warp, warp.party(&part, self.code), FaultKind::Trap),
            }
        }
        Next::Gone
    }

    #[inline(always)]
    pub(super) fn return_from(&mut self, warp: &mut Warp, group: &mut Group, node: &Node<RowId>) -> Next {
        let (call, caller) = group.calls.pop().expect("the entry exits rather than returns");
        warp.registers.frame = caller.rows.0;
        pass(&mut warp.registers, &self.code.node(call).outs, &node.ins, group.frame.rows.0);
        (group.pc, group.frame) = (call + 1, caller);
        Next::Reschedule
    }

    pub(super) fn switch(&mut self, warp: &mut Warp, group: &mut Group, node: &Node<RowId>, targets: &[u32]) -> Next {
        let indices = *warp.registers.get(node.ins[0]);
        for (target, lanes) in Warp::partition(group.lanes, |lane| targets.get(indices[lane] as usize)) {
            let part = group.split(lanes);
            match target {
                Some(&pc) => warp.groups.push(Group { pc, ..part }),
                None => self.kill(warp, warp.party(&part, self.code), FaultKind::Trap),
            }
        }
        Next::Gone
    }
}
