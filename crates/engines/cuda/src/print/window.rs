//! The probes that fill a thread's [`PassTable`] until its window opens. Where that is, is data, so that another window
//! needs no other code.

use lanewise_plan::SegmentId;
use lanewise_trace::PassTable;

use super::Build;
use super::function::Printer;
use crate::records::{CUT, ROW_BYTES, RUN_WINDOW_ENTRY};

/// The constant array that holds [`PassTable::opening_bits`].
pub const OPENING_BITS: &str = "lw_opening_bits";

impl Build<'_> {
    pub(super) fn has_window(&self) -> bool {
        self.pass_table.n_words() > 0
    }

    pub(super) fn window_runtime(&self) -> String {
        match self.pass_table.opening_bits.len() {
            0 => String::new(),
            n_words => format!(".const .align 4 .b32 {OPENING_BITS}[{n_words}];\n"),
        }
    }
}

impl Printer<'_> {
    /// A thread that has no stream is cut already, and waits for nothing.
    pub fn await_window(&mut self) {
        emit!(self, "setp.eq.u32 %p, %at, 0;\nld.const.u32 %x, [lw_run+{RUN_WINDOW_ENTRY}];");
        emit!(self, "selp.b32 %entries, %x, 0, %p;\nmov.u32 %time, 0;");
        emit!(self, "mov.u32 %at, {};", CUT | u64::from(self.build.pass_table.n_words()));
    }

    /// Opens the stream if this entry is the one. Leaves `%q` set if the thread still waits.
    pub fn count_entry(&mut self, segment: SegmentId) {
        emit!(
            self,
            "ld.const.u32 %w, [{OPENING_BITS}+{}];\nbfe.u32 %w, %w, {}, 1;",
            segment.0 / 32 * 4,
            segment.0 % 32
        );
        emit!(self, "setp.ne.u32 %p, %entries, 0;\n@%p sub.u32 %entries, %entries, %w;\nsetp.ne.u32 %q, %entries, 0;");
        emit!(self, "xor.pred %p, %p, %q;\n@%p and.b32 %at, %at, {};", CUT - 1);
    }

    /// Where `%q` is set, turns the segment's appends to the table's entry at `start`.
    pub fn keep_last_pass(&mut self, start: u32) {
        let [time, count, pass] =
            [PassTable::TIME, PassTable::COUNT, PassTable::PASS].map(|word| u64::from(start + word) * ROW_BYTES);
        emit!(self, "min.u32 %time, %time, {};\nadd.u32 %time, %time, 1;", u32::MAX - 1);
        emit!(self, "@%q st.global.u32 [%stream+{time}], %time;\n@%q red.global.add.u32 [%stream+{count}], 1;");
        emit!(self, "@%q add.u64 %cursor, %stream, {pass};\nor.pred %on, %on, %q;");
    }
}
