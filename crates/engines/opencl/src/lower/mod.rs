//! Lowers a plan to OpenCL C: registers become variables and labels stay labels. Where only some groups are traced, the
//! text holds the plan twice, and each group picks a copy. It does not depend on which those are.

mod access;
mod call;
mod compute;
mod convert;
mod function;
mod graph;
mod operand;
mod stream;
mod survey;

use lanewise_plan::{Action, FunctionId, Probe, Proofs, REFUSED, Runnable, Site, SyncKind};
use lanewise_ptx::{Space, Variable};
use lanewise_trace::{Copies, EngineError, Job, PassTable, Shadow, Tracing};

use crate::control::{Control, Keys, Needs};
use crate::memory::{ALIGNMENT, Memory};
use crate::record::ENDINGS;
use graph::{Graph, is_wait};

pub const KERNEL: &str = "lanewise_probed";
/// A host cannot reach a running kernel on every device, so these stand in for the time limit. Each takes seconds.
const USUAL_FUEL: u32 = 1 << 26;
const USUAL_BARRIER_FUEL: u32 = 1 << 23;
const MAX_PRIVATE_BYTES: u64 = 512 << 10;
/// Across a barrier a CPU device keeps a whole group's private memory on one thread's stack, and dies if that overflows.
const MAX_CPU_GROUP_BYTES: u64 = 6 << 20;

pub struct Lowered {
    pub source: String,
    pub control: Control,
    pub keys: Keys,
    /// The entry's parameters, packed.
    pub arguments: Vec<u8>,
    pub has_sub_group_syncs: bool,
    /// Present in a run that surveys the grid.
    pub shadow: Option<Shadow>,
    /// The sizes of the kernel's two `local` arguments: the plan's own memory, and the rendezvous's.
    pub local_bytes: [u64; 2],
}

/// What the lowering of every function reads.
struct Context<'a> {
    job: Job<'a>,
    memory: &'a Memory,
    copies: Vec<PlanCopy<'a>>,
    pass_table: &'a PassTable,
    /// Whether any work-item waits for another.
    waits: bool,
    keys: Keys,
    is_gpu: bool,
    shadow: Option<Shadow>,
}

/// The code for the groups that are traced, or for the rest.
struct PlanCopy<'a> {
    is_traced: bool,
    code: &'a Runnable,
    proofs: &'a Proofs,
    graph: Graph,
}

impl PlanCopy<'_> {
    /// Of a function, and of its member of `Frames`.
    fn name_of(&self, id: FunctionId) -> String {
        format!("{}{}", if self.is_traced { "traced" } else { "plain" }, id.0)
    }
}

fn unsupported(what: impl Into<String>, site: Site) -> EngineError {
    EngineError::Unsupported { what: what.into(), site }
}

/// Where each variable starts when they are laid out in order from `start`, and then where the last ends.
fn pack<'a>(variables: impl IntoIterator<Item = &'a Variable>, start: u64) -> Vec<u64> {
    let mut offsets = Vec::new();
    let mut end = start;
    for variable in variables {
        offsets.push(end.next_multiple_of(ALIGNMENT.max(variable.align.into())));
        end = offsets[offsets.len() - 1] + variable.bytes();
    }
    offsets.push(end);
    offsets
}

/// The runtime's name for the array that holds a region of this space.
fn array_of(space: Space) -> &'static str {
    match space {
        Space::Shared => "SHARED",
        Space::Const => "CONSTANT",
        Space::Local => "PRIVATE",
        Space::Generic | Space::Global | Space::Param => "GLOBAL",
    }
}

impl Context<'_> {
    fn has(&self, wanted: impl Fn(&Action) -> bool) -> bool {
        self.job.plan.functions.iter().flat_map(|function| &function.steps).any(|step| wanted(&step.action))
    }

    fn has_sub_group_syncs(&self) -> bool {
        self.has(|action| matches!(action, Action::Sync(sync) if matches!(sync.kind, SyncKind::Warp { .. } | SyncKind::Team(_))))
    }

    fn holds_copy(&self, is_traced: bool) -> bool {
        self.copies.iter().any(|copy| copy.is_traced == is_traced)
    }

    fn stack_bytes(&self) -> u64 {
        self.copies.iter().map(|copy| copy.graph.stack_bytes()).max().unwrap_or(0)
    }

    fn defines(&self) -> String {
        let (Job { launch, request, .. }, memory) = (self.job, self.memory);
        let ([x, y, z], [grid_x, grid_y, _]) = (launch.block.0, launch.grid.0);
        let numbers = [
            ("GROUP_X", x),
            ("GROUP_Y", y),
            ("GROUP_Z", z),
            ("GROUP_SIZE", launch.block.count() as u32),
            ("GRID_X", grid_x),
            ("GRID_Y", grid_y),
            ("FUEL", launch.fuel.unwrap_or(USUAL_FUEL)),
            ("BARRIER_FUEL", launch.fuel.unwrap_or(USUAL_BARRIER_FUEL)),
            ("SHARED_WORDS", memory.shared_bytes.div_ceil(8).max(1) as u32),
            ("STACK_WORDS", self.stack_bytes().div_ceil(8).max(1) as u32),
            ("HAS_SHARED", (memory.shared_bytes > 0).into()),
            ("WAITS_ANYWHERE", self.waits.into()),
            ("HAS_SUB_GROUP_SYNCS", self.has_sub_group_syncs().into()),
            ("CHECKS_SYNC", request.checks.sync.into()),
            ("SIGNS", self.signs().into()),
            ("IS_GPU", self.is_gpu.into()),
            ("HAS_TRACED", self.holds_copy(true).into()),
            ("HAS_PLAIN", self.holds_copy(false).into()),
            ("TABLE_WORDS", self.pass_table.n_words()),
            ("TABLE_TIME", PassTable::TIME),
            ("TABLE_COUNT", PassTable::COUNT),
            ("TABLE_PASS", PassTable::PASS),
        ];
        let regions = memory.regions().map(|(region, offset)| {
            let start = region.addresses.start;
            let bytes = region.addresses.end - region.addresses.start;
            format!("{{{start:#x}ul, {bytes}ul, {}, {offset}ul}}, ", array_of(region.space))
        });
        let local_size = |axis: usize| {
            let last = launch.grid.0[axis] - 1;
            format!("({}u - (s->ctaid[{axis}] == {last}u ? {}u : 0u))", launch.block.0[axis], launch.shortfall[axis])
        };
        let texts = [
            ("KERNEL", KERNEL.to_owned()),
            ("REFUSED", format!("{REFUSED:#x}ul")),
            ("LOCAL_WINDOW", format!("{:#x}ul", memory.layout.local_window.start)),
            ("REGIONS", regions.collect()),
            ("LOCAL_SIZE(s, axis)", "LOCAL_SIZE_##axis(s)".into()),
            ("LOCAL_SIZE_0(s)", local_size(0)),
            ("LOCAL_SIZE_1(s)", local_size(1)),
            ("LOCAL_SIZE_2(s)", local_size(2)),
        ];
        let numbers = numbers.iter().map(|(name, value)| format!("#define {name} {value}u\n"));
        let endings = ENDINGS.iter().zip(0..).map(|(ending, number)| format!("#define Ending{ending:?} {number}u\n"));
        numbers.chain(endings).chain(texts.iter().map(|(name, text)| format!("#define {name} {text}\n"))).collect()
    }

    fn check_private_memory(&self, frame_bytes: u64) -> Result<(), EngineError> {
        let has_barrier = self.waits || self.memory.shared_bytes > 0;
        let share = if has_barrier && !self.is_gpu {
            MAX_CPU_GROUP_BYTES / self.job.launch.block.count().max(1)
        } else {
            u64::MAX
        };
        match (self.stack_bytes() + frame_bytes, share.min(MAX_PRIVATE_BYTES)) {
            (bytes, limit) if bytes > limit => Err(EngineError::Refused(format!(
                "each work-item needs {bytes} bytes of private memory, and in a group of this size the device has {limit}"
            ))),
            _ => Ok(()),
        }
    }

    fn arguments(&self) -> Vec<u8> {
        let offsets = pack(&self.job.plan.entry().parameters, 0);
        let mut packed = Vec::new();
        for (bytes, &end) in self.memory.arguments(self.job.launch).iter().zip(&offsets[1..]) {
            packed.extend(bytes);
            packed.resize(end as usize, 0);
        }
        packed
    }
}

/// What one launch is lowered for.
#[derive(Clone, Copy)]
pub struct Build<'a> {
    pub job: Job<'a>,
    pub memory: &'a Memory,
    pub copies: &'a Copies,
    pub pass_table: &'a PassTable,
    pub tracing: Tracing,
    pub is_gpu: bool,
}

pub fn lower(Build { job, memory, copies, pass_table, tracing, is_gpu }: Build) -> Result<Lowered, EngineError> {
    let Job { plan, launch, request, .. } = job;
    let copy = |&is_traced: &bool| {
        let code = copies.get(is_traced);
        PlanCopy { is_traced, code, proofs: copies.proofs(is_traced), graph: Graph::new(code) }
    };
    let context = Context {
        job,
        memory,
        copies: tracing.copies().iter().map(copy).collect(),
        pass_table,
        waits: plan.functions.iter().flat_map(|function| &function.steps).any(|step| is_wait(&step.action)),
        keys: Keys::new(plan)
            .ok_or_else(|| EngineError::Refused("the kernel is too large for the opencl engine".into()))?,
        is_gpu,
        shadow: survey::shadow(job, copies.get(false), memory),
    };

    let arguments = context.arguments();
    let is_tested = context.has(|action| matches!(action, Action::Probe(Probe::Test { .. })));
    let control = Control::new(&Needs {
        argument_bytes: arguments.len(),
        n_counters: if request.count_hits { copies.counters().count() } else { 0 },
        tested_blocks: if is_tested { launch.grid.count() as usize } else { 0 },
        signed_blocks: if context.signs() { launch.grid.count() as usize } else { 0 },
        n_cells: context.shadow.as_ref().map_or(0, |shadow| shadow.n_cells as usize),
        prints: plan.externals.iter().any(|name| name == call::PRINTF),
    });

    let mut frames = String::new();
    let mut functions = String::new();
    let mut frame_bytes = 0;
    for copy in &context.copies {
        for &id in &copy.graph.callees_first {
            let lowered = function::lower(&context, copy, id)?;
            frames += &lowered.frame;
            functions += &lowered.definition;
            frame_bytes += lowered.frame_bytes;
        }
    }
    context.check_private_memory(frame_bytes)?;
    let source = format!(
        "{}{}{}{}\ntypedef struct {{\n  int unused;\n{frames}}} Frames;\n\n{functions}{}",
        control.defines(),
        context.defines(),
        include_str!("runtime.cl"),
        context.survey_runtime(),
        include_str!("kernel.cl"),
    );
    let has_sub_group_syncs = context.has_sub_group_syncs();
    let board_words = 3 + launch.block.count() * (u64::from(context.waits) + u64::from(has_sub_group_syncs));
    let local_bytes = [memory.shared_bytes.max(8), 4 * board_words];
    Ok(Lowered {
        source,
        control,
        arguments,
        has_sub_group_syncs,
        local_bytes,
        keys: context.keys,
        shadow: context.shadow,
    })
}
