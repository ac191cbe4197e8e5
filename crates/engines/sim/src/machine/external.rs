//! The functions that a kernel calls and its PTX does not define.

use lanewise_builtins::Builtin;
use lanewise_checks::each_lane;
use lanewise_trace::{FaultKind, Printed};
use smallvec::SmallVec;

use super::Block;
use super::interpret::Next;
use super::warp::{Group, Warp};
use crate::code::{External, Node};
use crate::rows::{Registers, RowId};

/// How many `printf` calls a run keeps.
pub const MAX_PRINTED: usize = 1 << 16;

fn call_builtin(registers: &mut Registers, node: &Node<RowId>, builtin: &Builtin, sizes: &[usize]) {
    let mut result: SmallVec<[u32; 32]> = SmallVec::from_elem(0, node.outs.len());
    for lane in each_lane(registers.lanes) {
        let words: SmallVec<[u32; 32]> = node.ins.iter().map(|&id| registers.get(id)[lane]).collect();
        let mut rest = bytemuck::cast_slice(&words);
        let arguments: SmallVec<[&[u8]; 4]> = sizes.iter().filter_map(|size| rest.split_off(..4 * size)).collect();
        builtin.call(&arguments, bytemuck::cast_slice_mut(&mut result));
        node.outs.iter().zip(&result).for_each(|(&id, &word)| registers.get_mut(id)[lane] = word);
    }
}

impl Block<'_, '_> {
    pub(super) fn external(&mut self, warp: &mut Warp, group: &Group, node: &Node<RowId>, external: &External) -> Next {
        if let External::Builtin(builtin, sizes) = external {
            call_builtin(&mut warp.registers, node, builtin, sizes);
            return Next::Step;
        }
        let everyone = warp.party(group, self.code);
        let heap = self.world.map.heap;
        for lane in each_lane(group.lanes) {
            let party = everyone.only(1 << lane);
            let first = warp.registers.value(&node.ins[..2], lane);
            let result = match external {
                External::Print => {
                    let arguments = warp.registers.value(&node.ins[2..], lane);
                    let formatted =
                        lanewise_printf::format(first, arguments, |address| self.byte_at(warp, lane, address));
                    if self.out.printed.len() < MAX_PRINTED {
                        let mut witness = party.witness(self.index);
                        witness.pass = self.scratch.streams.pass(self.world.job.plan, witness);
                        self.out.printed.push(Printed { witness, text: formatted.text });
                    } else {
                        self.out.printed_lost += 1;
                    }
                    formatted.conversions.into()
                }
                External::AssertFail => {
                    let addresses = (0..lanewise_printf::MAX_TEXT_BYTES as u64).map(|at| first.wrapping_add(at));
                    let bytes: Vec<u8> =
                        addresses.map_while(|at| self.byte_at(warp, lane, at).filter(|&byte| byte != 0)).collect();
                    self.kill(warp, party, FaultKind::Assert { condition: String::from_utf8_lossy(&bytes).into() });
                    warp.registers.frame = group.frame.rows.0;
                    continue;
                }
                External::Malloc => heap
                    .and_then(|heap| Some(heap.start + u64::from(self.out.heap.allocate(first, heap.bytes)?)))
                    .unwrap_or(0),
                External::Free | External::Builtin(..) => {
                    let offset = heap.and_then(|heap| u32::try_from(first.checked_sub(heap.start)?).ok());
                    let is_earlier =
                        self.world.job.launch.places.heap.as_ref().is_some_and(|heap| heap.contains(&first));
                    if first != 0 && !is_earlier && !offset.is_some_and(|offset| self.out.heap.free(offset)) {
                        self.fault(party, FaultKind::BadFree { address: first });
                    }
                    0
                }
            };
            warp.registers.set_value(&node.outs, lane, result);
        }
        if matches!(external, External::AssertFail) { Next::Gone } else { Next::Step }
    }
}
