//! The probes of a [`lanewise_trace::Survey`]. Traced and untraced code must come to the same hashes, so they take in
//! only what the optimiser never touches: syncs, and accesses to shared memory.

use lanewise_plan::{Access, Sync, SyncKind};
use lanewise_ptx::{Operand, Space};
use lanewise_trace::Touching;

use super::Build;
use super::function::Printer;
use crate::placement::Placed;
use crate::records::HASH_FACTOR;

impl Build<'_> {
    pub fn signs(&self) -> bool {
        self.shadow.is_some() && self.placement.has_signatures()
    }

    pub(super) fn survey_runtime(&self) -> String {
        let Some(shadow) = self.shadow else { return String::new() };
        let tests = shadow.buffers.iter().map(|buffer| {
            let start = buffer.addresses.start;
            format!(
                "sub.u64 %wide, %address, {start};\nsetp.lt.u64 %p, %wide, {};\n@%p add.u64 %at, %wide, {};\n",
                buffer.addresses.end - start,
                buffer.first_cell * shadow.grain
            )
        });
        include_str!("runtime/survey.ptx")
            .replace("{WATCHED_TESTS}", &tests.collect::<String>())
            .replace("{GRAIN_BITS}", &shadow.grain.ilog2().to_string())
            .replace("{BLOCK_THREADS}", &self.launch.block.count().to_string())
    }
}

impl Printer<'_> {
    /// Folds the site and `%w` into one of the thread's hashes.
    fn sign(&mut self, guard: &str, hash: &str) {
        let site = self.position.site.0.wrapping_mul(HASH_FACTOR as u32).rotate_left(15);
        emit!(self, "add.u32 %w, %w, {site};\nshf.l.wrap.b32 %x, {hash}, {hash}, 13;");
        emit!(self, "{guard} mad.lo.u32 {hash}, %x, {HASH_FACTOR}, %w;");
    }

    pub fn survey_sync(&mut self, sync: &Sync) {
        if !self.build.signs() {
            return;
        }
        let deciding = match &sync.kind {
            SyncKind::Barrier { id, threads, .. } => threads.iter().chain([id]).collect(),
            SyncKind::Warp { mask } if sync.shuffle().is_some() => {
                sync.instruction.sources().get(1).into_iter().chain([mask]).collect()
            }
            SyncKind::Warp { mask } => vec![mask],
            SyncKind::Fence | SyncKind::Team(_) | SyncKind::Cluster { .. } => vec![&Operand::Int(0)],
        };
        for operand in deciding {
            for hash in ["%syncs", "%doings"] {
                emit!(self, "mov.b32 %w, {operand};");
                self.sign("", hash);
            }
        }
    }

    /// `%u` holds the access's generic address. `range` is what it must stay inside, where that is known.
    pub fn survey_access(&mut self, access: &Access, space: Space, range: Option<Placed>) {
        let Some(shadow) = self.build.shadow else { return };
        if self.build.signs() && matches!(space, Space::Shared | Space::Generic) {
            emit!(self, "mov.u64 %t, 0;");
            self.add_window("%t", Space::Shared);
            emit!(self, "sub.u64 %t, %u, %t;\ncvt.u32.u64 %w, %t;");
            if space == Space::Generic {
                emit!(self, "setp.lt.u64 %q, %t, 1 << 20;");
            }
            self.sign(if space == Space::Generic { "@%q" } else { "" }, "%doings");
        }
        let may_be_watched = range.map_or(!shadow.buffers.is_empty(), |range| shadow.watches(range.offset));
        if matches!(space, Space::Global | Space::Generic) && may_be_watched {
            emit!(self, "call lw_touch, (%u, {}, {});", access.bytes, Touching::of(access) as u32);
        }
    }
}
