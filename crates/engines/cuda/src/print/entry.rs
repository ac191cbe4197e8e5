//! Prints the kernel's entry: what each thread sets up, then each copy of the plan's first function.

use lanewise_plan::FunctionId;
use lanewise_trace::{EngineError, Tracing};

use super::function::{Printer, STATE_REGISTERS};
use super::{Build, ENTRY};
use crate::records::*;

const MULTIPROCESSOR_THREADS: u64 = 2048;
const MULTIPROCESSOR_BLOCKS: u64 = 32;

/// How many blocks each multiprocessor must hold at once, for a grid that meets. The program sized that grid for its own
/// kernel, so the probed one must make do with as few registers.
fn residents(Build { launch, placement, target, .. }: &Build) -> Option<u64> {
    let blocks = launch.grid.count().div_ceil(target.multiprocessors.into());
    let could_fit = blocks <= MULTIPROCESSOR_BLOCKS && blocks * launch.block.count() <= MULTIPROCESSOR_THREADS;
    (placement.uses.grid_sync && launch.cooperative && could_fit && blocks > 1).then_some(blocks)
}

pub fn print(build: &Build) -> Result<String, EngineError> {
    let mut head = Printer::new(build, FunctionId(0), false);
    let parameters: Vec<_> = build.plan.entry().parameters.iter().map(ToString::to_string).collect();
    // Probes need registers. Naming the block's size keeps the driver from taking more than such a block can have.
    let [x, y, z] = build.launch.block.0;
    let residents = residents(build).map(|blocks| format!(" .minnctapersm {blocks}")).unwrap_or_default();
    let cluster = build.cluster_directives();
    emit!(head, ".visible .entry {ENTRY}({}) .maxntid {x}, {y}, {z}{residents}{cluster}\n{{", parameters.join(", "));
    emit!(head, ".local .align {} .b8 lw_stack[{}];", build.placement.stack_align, build.placement.stack_bytes);
    head.text += STATE_REGISTERS;
    head.begin_thread();
    head.begin_block();
    if build.tracing != Tracing::None {
        head.find_stream();
    }
    for &is_traced in build.tracing.copies() {
        let mut copy = Printer::new(build, FunctionId(0), is_traced);
        if is_traced {
            copy.open_stream();
        }
        // Each copy numbers its registers in its own way.
        emit!(copy, "{{");
        copy.declare_registers();
        head.text += &(copy.body()? + "}\n");
    }
    Ok(head.text + "}\n")
}

impl Printer<'_> {
    fn begin_thread(&mut self) {
        emit!(self, "mov.u64 %stack, lw_stack;\nmov.u32 %top, 0;\nmov.u32 %caller, {NO_SITE};\nmov.u32 %tries, 0;");
        emit!(self, "mov.u32 %syncs, 0;\nmov.u32 %doings, 0;");
        // It reaches zero at the first unit that the thread does not have.
        emit!(self, "mov.u32 %fuel, {};", self.build.launch.fuel.map_or(0, |fuel| fuel.wrapping_add(1)));
        if self.build.counts_hits {
            let HitTable { copies, copy_bytes } = HitTable::new(self.build.copies.counters().count());
            // Were the address plainly the same across a warp, the driver would count the lanes a second time.
            emit!(self, "mov.u32 %w, %smid;\nmov.u32 %x, %tid.x;\nshr.u32 %x, %x, 5;\nbfi.b32 %w, %w, %x, 2, 30;");
            emit!(self, "and.b32 %w, %w, {};\nld.const.u64 %hits, [lw_run+{RUN_HITS}];", copies - 1);
            emit!(self, "mad.wide.u32 %hits, %w, {copy_bytes}, %hits;");
        }
    }

    /// Sets `%p` where all three coordinates of a special register are zero.
    fn test_first(&mut self, special: &str) {
        emit!(self, "mov.u32 %w, %{special}.x;\nmov.u32 %x, %{special}.y;\nor.b32 %w, %w, %x;");
        emit!(self, "mov.u32 %x, %{special}.z;\nor.b32 %w, %w, %x;\nsetp.eq.u32 %p, %w, 0;");
    }

    /// Each block counts itself, and the first tells the host where the hardware has put the windows.
    fn begin_block(&mut self) {
        self.test_first("tid");
        emit!(self, "@!%p bra $begun;\nld.const.u64 %a, [lw_run+{RUN_HEADER}];");
        emit!(self, "red.global.add.u64 [%a+{HEADER_BLOCKS_BEGUN}], 1;");
        if let Some(flag) = self.build.placement.stop_flag {
            emit!(self, "st.volatile.shared.u32 [lw_shared+{flag}], 0;");
        }
        self.test_first("ctaid");
        emit!(self, "@!%p bra $begun;");
        emit!(self, "mov.u64 %t, lw_shared;\ncvta.shared.u64 %u, %t;\nst.global.u64 [%a+{HEADER_SHARED_START}], %u;");
        emit!(self, "sub.u64 %u, %u, %t;\nst.global.u64 [%a+{HEADER_SHARED_WINDOW}], %u;");
        emit!(self, "cvta.local.u64 %u, %stack;\nsub.u64 %u, %u, %stack;");
        emit!(self, "st.global.u64 [%a+{HEADER_LOCAL_WINDOW}], %u;\n$begun:");
        if self.build.placement.stop_flag.is_some() {
            emit!(self, "barrier.sync 0;");
        } else {
            emit!(self, "bar.warp.sync -1;");
        }
    }

    fn find_stream(&mut self) {
        emit!(self, "call (%t), lw_id, ();\ncall (%w), lw_stream, (%t);\nbar.warp.sync -1;");
        if self.build.tracing == Tracing::Some {
            emit!(self, "setp.ne.s32 %p, %w, -2;\n@%p bra.uni $traced;");
        }
    }

    /// `%w` holds the stream's number. A thread with none begins as if its stream had been cut.
    fn open_stream(&mut self) {
        emit!(self, "$traced:\nand.b32 %at, %w, {CUT};\nld.const.u64 %stream, [lw_run+{RUN_STREAMS}];");
        emit!(self, "and.b32 %x, %w, 31;\nmad.wide.u32 %stream, %x, 4, %stream;\nshr.u32 %w, %w, 5;");
        emit!(self, "ld.const.u32 %x, [lw_run+{RUN_STREAM_WORDS}];\nmul.wide.u32 %t, %w, %x;");
        emit!(self, "mad.lo.u64 %stream, %t, {ROW_BYTES}, %stream;");
        if self.build.has_window() {
            self.await_window();
        }
    }
}
