//! Prints a plan as PTX, with the guards and probes that one run needs. Calls no driver.
//!
//! The text depends on the launch but not on which blocks are traced, so opening another block compiles nothing.
//! It holds the plan twice where only some blocks are traced, and the kernel picks a copy as it begins.

/// Appends one line of PTX.
macro_rules! emit {
    ($printer:expr, $($format:tt)*) => {{
        let line = format!($($format)*);
        $printer.text.push_str(&line);
        $printer.text.push('\n');
    }};
}

mod access;
mod call;
mod cluster;
mod compute;
mod entry;
mod function;
mod loops;
mod offsets;
mod probe;
mod survey;
mod sync;
mod window;

use lanewise_launch::Launch;
use lanewise_plan::{FunctionId, Plan};
use lanewise_ptx::Space;
use lanewise_trace::{Copies, EngineError, Job, PassTable, Shadow, Tracing};

use self::function::Printer;
use crate::effort::Effort;
use crate::placement::Placement;
use crate::records;
use crate::target::Target;

pub use self::call::RECURSION_STACK_BYTES;
pub use self::window::OPENING_BITS;

pub const ENTRY: &str = "lw_kernel";

const RESERVED_SHARED_BYTES: u64 = 1024;
const RUNTIME: [&str; 3] =
    [include_str!("runtime/threads.ptx"), include_str!("runtime/memory.ptx"), include_str!("runtime/printf.ptx")];

/// A run begins with the fastest code, and is made again with more care if it turns out to need that.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Care {
    /// In untraced blocks, a refused access or a NaN only raises a doubt. That takes no branch.
    Hopeful,
    /// Every fault is reported.
    Careful,
    /// Also, threads say where they wait and show life on every pass, so that a deadlock is certain and placed.
    Watchful,
}

#[derive(Clone, Copy)]
pub struct Build<'a> {
    pub plan: &'a Plan,
    pub copies: &'a Copies,
    pub launch: &'a Launch,
    pub placement: &'a Placement,
    pub target: &'a Target,
    pub counts_hits: bool,
    /// Present in a run that surveys the grid.
    pub shadow: Option<&'a Shadow>,
    pub pass_table: &'a PassTable,
    pub tracing: Tracing,
    pub care: Care,
    /// Global memory could not go at its own addresses, so every access to it is translated.
    pub is_moved: bool,
}

impl<'a> Build<'a> {
    /// The fastest code, with memory at its own addresses.
    pub fn usual(
        job: Job<'a>,
        copies: &'a Copies,
        placement: &'a Placement,
        target: &'a Target,
        shadow: Option<&'a Shadow>,
        pass_table: &'a PassTable,
        traced_blocks: &[u64],
    ) -> Self {
        Self {
            plan: job.plan,
            copies,
            launch: job.launch,
            placement,
            target,
            counts_hits: job.request.count_hits,
            shadow,
            pass_table,
            tracing: Tracing::of(traced_blocks, job.launch),
            care: Care::Hopeful,
            is_moved: false,
        }
    }

    pub fn print(&self) -> Result<String, EngineError> {
        let (version, target) = self.target.spell(&self.plan.ptx_version, &self.plan.ptx_target);
        let mut text = format!(".version {version}\n.target {target}\n.address_size 64\n{}", self.runtime());
        let callees = |&is_traced: &bool| {
            let ids = self.copies.get(is_traced).routines().map(|(id, _)| id);
            ids.filter(|&id| id != FunctionId(0)).map(move |id| Printer::new(self, id, is_traced))
        };
        let printers = || self.tracing.copies().iter().flat_map(callees);
        text.extend(printers().map(|printer| printer.signature() + ";\n"));
        for printer in printers() {
            text += &printer.function()?;
        }
        Ok(text + &entry::print(self)?)
    }

    pub fn effort(&self) -> Effort {
        Effort::for_code(self.tracing.copies().iter().map(|&is_traced| self.copies.get(is_traced)), self.launch)
    }

    fn runtime(&self) -> String {
        let Placement { heap, stop_flag, .. } = self.placement;
        let reserved = u64::from(self.placement.uses.reserved_shared) * RESERVED_SHARED_BYTES;
        let own = [
            ("RESERVED_SHARED_BYTES", reserved),
            ("BLOCK_X", self.launch.block.0[0].into()),
            ("BLOCK_Y", self.launch.block.0[1].into()),
            ("STACK_BYTES", self.placement.stack_bytes),
            ("HEAP", heap.start),
            ("EARLIER_HEAP_BYTES", self.launch.places.heap.as_ref().map_or(0, |heap| heap.end - heap.start)),
            ("USED_HEAP_BYTES", heap.end - heap.start),
            ("STOP_FLAG", stop_flag.unwrap_or(0)),
            ("LACKS_STOP_FLAG", stop_flag.is_none().into()),
        ];
        let shared = self.plan.variables.iter().filter(|variable| variable.space == Space::Shared);
        let ranges = shared.map(|variable| self.placement.variables[&variable.name]);
        let ranges = ranges.map(|placed| (reserved + placed.offset, reserved + placed.offset + placed.bytes));
        let tests = ranges.chain([(0, reserved)]).map(|(start, end)| {
            format!(
                "setp.ge.u32 %p, %offset, {start};\nsetp.le.and.u32 %p, %end, {end}, %p;\nor.pred %inside, %inside, %p;\n"
            )
        });
        let text = RUNTIME.concat() + &self.survey_runtime() + &self.window_runtime();
        let text = text.replace("{SHARED_TESTS}", &tests.collect::<String>()).replace("{FIND_PEER}", &self.find_peer());
        let fill = |text: String, (name, value): &(&str, u64)| text.replace(&format!("{{{name}}}"), &value.to_string());
        records::ALL.iter().chain(&own).fold(text, fill)
    }
}
