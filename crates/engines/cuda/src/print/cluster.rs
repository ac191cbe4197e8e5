//! Shared addresses in a cluster. The hardware puts a block's rank in the high bits of its own, where a plan wants every
//! block to have the same ones. So the kernel computes with the plan's, and each access turns them into the hardware's.

use lanewise_ptx::op::AddressOp;
use lanewise_ptx::{Operand, Space, Type};

use super::Build;
use super::function::Printer;
use crate::records::PEER_SHIFT;

const OFFSET_MASK: i64 = (1 << PEER_SHIFT) - 1;

impl Build<'_> {
    pub fn has_clusters(&self) -> bool {
        self.launch.cluster.count() > 1
    }

    pub(super) fn cluster_directives(&self) -> String {
        let [x, y, z] = self.launch.cluster.0;
        if self.has_clusters() { format!(" .explicitcluster .reqnctapercluster {x}, {y}, {z}") } else { String::new() }
    }

    /// For `lw_find`: moves `%start` to the block that `%address` is in, and makes `%real` the hardware's address.
    pub(super) fn find_peer(&self) -> String {
        if !self.has_clusters() {
            return String::new();
        }
        format!(
            "mov.u64 %shift, lw_shared;\nsub.u64 %wide, %start, %shift;\nand.b64 %shift, %shift, {rank_mask};\n\
             sub.u64 %start, %start, %shift;\nsub.u64 %wide, %address, %wide;\nshr.u64 %wide, %wide, {PEER_SHIFT};\n\
             setp.gt.u64 %p, %wide, {n_blocks};\n@%p bra global;\n\
             cvt.u32.u64 %n, %wide;\nshl.b64 %wide, %wide, {PEER_SHIFT};\nadd.u64 %start, %start, %wide;\n\
             sub.u64 %real, %address, %wide;\nadd.u64 %real, %real, %shift;\n\
             setp.ne.u32 %p, %n, 0;\nsub.u32 %n, %n, 1;\n@%p mapa.u64 %real, %real, %n;",
            rank_mask = !OFFSET_MASK,
            n_blocks = self.launch.cluster.count(),
        )
    }
}

impl Printer<'_> {
    /// Puts the plan's address of the shared array in a register of 64 bits.
    pub fn load_shared_start(&mut self, register: &str) {
        emit!(self, "mov.u64 {register}, lw_shared;");
        if self.build.has_clusters() {
            emit!(self, "and.b64 {register}, {register}, {OFFSET_MASK};");
        }
    }

    /// For an address in the block's own shared memory, generic or not.
    pub fn add_rank(&mut self, register: &str) {
        if self.build.has_clusters() {
            emit!(
                self,
                "mov.u64 %wide3, lw_shared;\nand.b64 %wide3, %wide3, {};\nadd.u64 {register}, {register}, %wide3;",
                !OFFSET_MASK
            );
        }
    }

    /// Prints an instruction that the hardware would answer by its own addresses. False for any other.
    pub fn address_in_cluster(&mut self, op: AddressOp, to: &Operand, from: &Operand) -> bool {
        let n_windows = match op {
            AddressOp::IsInCluster => self.build.launch.cluster.count() + 1,
            AddressOp::IsIn(Space::Shared)
            | AddressOp::ToGeneric(Space::Shared, Type::U64)
            | AddressOp::FromGeneric(Space::Shared, Type::U64) => 1,
            _ => return false,
        };
        emit!(self, "mov.u64 %t, 0;");
        self.add_window("%t", Space::Shared);
        match op {
            AddressOp::ToGeneric(..) => emit!(self, "add.u64 {to}, {from}, %t;"),
            AddressOp::FromGeneric(..) => emit!(self, "sub.u64 {to}, {from}, %t;"),
            _ => emit!(self, "sub.u64 %t, {from}, %t;\nsetp.lt.u64 {to}, %t, {};", n_windows << PEER_SHIFT),
        }
        true
    }
}
