//! Barriers and warp exchanges, in forms whose misuse the hardware survives.

use lanewise_plan::{BARRIERS, GroupProduct, Sync, SyncKind};
use lanewise_ptx::op::GroupMatrix;
use lanewise_ptx::{Instruction, Op, Operand};

use super::compute::spelt;
use super::function::Printer;
use crate::records::{HEADER_STOP, KIND_BAD_BARRIER, KIND_BAD_WARP_MASK, RUN_HEADER};

impl Printer<'_> {
    pub fn sync(&mut self, sync: &Sync) {
        self.survey_sync(sync);
        let mut instruction = self.relocated(&sync.instruction);
        let is_aligned = matches!(instruction.op(), Op::Matrix(_) | Op::GroupMatrix(_) | Op::Opaque(_));
        let is_group_product = matches!(instruction.op(), Op::GroupMatrix(GroupMatrix::Product(_)));
        if let Some(product) = GroupProduct::of(&sync.instruction).filter(|_| is_group_product) {
            instruction.operands.truncate(product.own.len());
        }
        match &sync.kind {
            SyncKind::Fence => return emit!(self, "{instruction}"),
            SyncKind::Barrier { id, threads, .. } => self.guard_barrier(&mut instruction, id, threads.as_ref()),
            SyncKind::Cluster { .. } => instruction.allow_parted_warps(),
            SyncKind::Team(_) => {}
            SyncKind::Warp { .. } if is_aligned => {}
            SyncKind::Warp { mask } => self.guard_mask(&mut instruction, mask),
        }
        if self.is_watchful() {
            emit!(self, "call (%real), lw_wait, ({});", self.place());
        }
        // A probe's rare path may have parted lanes that the kernel's own code keeps together.
        if is_aligned {
            emit!(self, "bar.warp.sync -1;");
        }
        if is_group_product {
            // Probes read its results straight away.
            emit!(
                self,
                "wgmma.fence.sync.aligned;\n{instruction}\nwgmma.commit_group.sync.aligned;\nwgmma.wait_group.sync.aligned 0;"
            );
        } else {
            emit!(self, "{instruction}");
        }
        if self.is_watchful() {
            emit!(self, "st.volatile.global.u64 [%real], 0;");
        }
        if self.build.placement.uses.fuel {
            self.stop_if_released();
        }
    }

    fn guard_barrier(&mut self, instruction: &mut Instruction, id: &Operand, threads: Option<&Operand>) {
        instruction.allow_parted_warps();
        let most = self.build.launch.block.count().next_multiple_of(32);
        emit!(self, "mov.b32 %w, {id};\nmov.b32 %x, {};", threads.unwrap_or(&Operand::Int(0)));
        emit!(self, "mov.b64 %u, {{%w, %x}};\nsetp.ge.u32 %p, %w, {BARRIERS};\nsetp.gt.or.u32 %p, %x, {most}, %p;");
        emit!(self, "and.b32 %x, %x, 31;\nsetp.ne.or.u32 %p, %x, 0, %p;");
        self.rarely("%p", |printer| printer.fail(KIND_BAD_BARRIER, "%u"));
    }

    /// A lane that its own mask leaves out would crash the kernel, so that is a fault whatever is being checked.
    /// It goes through the instruction alone.
    fn guard_mask(&mut self, instruction: &mut Instruction, mask: &Operand) {
        let Some(last) = instruction.operands.last_mut().filter(|last| *last == mask) else { return };
        if matches!(mask, Operand::Int(bits) if *bits as u32 == u32::MAX) {
            return;
        }
        *last = spelt("%mask");
        emit!(
            self,
            "mov.b32 %mask, {mask};\nmov.u32 %w, %lanemask_eq;\nand.b32 %w, %w, %mask;\nsetp.eq.u32 %p, %w, 0;"
        );
        self.rarely("%p", |printer| {
            emit!(printer, "activemask.b32 %w;\nmov.b64 %u, {{%mask, %w}};");
            printer.report(KIND_BAD_WARP_MASK, "%u");
            emit!(printer, "mov.u32 %mask, %lanemask_eq;");
        });
    }

    /// A thread that was let through only because a hang ended the others must not run on without them.
    fn stop_if_released(&mut self) {
        match self.build.placement.stop_flag {
            Some(flag) => emit!(self, "ld.volatile.shared.u32 %w, [lw_shared+{flag}];\nsetp.ne.u32 %p, %w, 0;"),
            None => {
                emit!(self, "ld.const.u64 %t, [lw_run+{RUN_HEADER}];\nld.volatile.global.u64 %t, [%t+{HEADER_STOP}];");
                emit!(self, "setp.ne.u64 %p, %t, 0;");
            }
        }
        self.rarely("%p", |printer| printer.poll("1"));
    }
}
