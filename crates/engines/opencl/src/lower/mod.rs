//! Lowers a plan to OpenCL C: registers become variables and labels stay labels. The text depends on the launch's
//! shape and addresses but not on its values, so a vendor's cache serves launches that differ only in those.

mod access;
mod call;
mod compute;
mod convert;
mod function;
mod graph;
mod operand;
mod stream;
mod survey;

use lanewise_plan::{Action, Probe, REFUSED, Site, SyncKind};
use lanewise_ptx::{Space, Variable};
use lanewise_trace::{EngineError, Job, Shadow};

use crate::control::{Control, Keys, Needs};
use crate::memory::{ALIGNMENT, Memory};
use crate::record::ENDINGS;
use graph::Graph;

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
    graph: Graph,
    keys: Keys,
    is_gpu: bool,
    shadow: Option<Shadow>,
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

    fn is_tracing(&self) -> bool {
        !self.job.request.traced_blocks.is_empty() || self.job.request.trace_first_fault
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
            ("STACK_WORDS", self.graph.stack_bytes().div_ceil(8).max(1) as u32),
            ("HAS_SHARED", (memory.shared_bytes > 0).into()),
            ("WAITS_ANYWHERE", self.graph.waits[0].into()),
            ("HAS_SUB_GROUP_SYNCS", self.has_sub_group_syncs().into()),
            ("CHECKS_SYNC", request.checks.sync.into()),
            ("SIGNS", self.signs().into()),
            ("IS_GPU", self.is_gpu.into()),
            ("IS_TRACING", self.is_tracing().into()),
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
        let has_barrier = self.graph.waits[0] || self.memory.shared_bytes > 0;
        let share = if has_barrier && !self.is_gpu {
            MAX_CPU_GROUP_BYTES / self.job.launch.block.count().max(1)
        } else {
            u64::MAX
        };
        match (self.graph.stack_bytes() + frame_bytes, share.min(MAX_PRIVATE_BYTES)) {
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

pub fn lower(job: Job, memory: &Memory, is_gpu: bool) -> Result<Lowered, EngineError> {
    let Job { plan, launch, request, .. } = job;
    let graph = Graph::new(plan);
    let keys = Keys::new(plan, graph.user_calls.clone())
        .ok_or_else(|| EngineError::Refused("the kernel is too large for the opencl engine".into()))?;
    let context = Context { job, memory, graph, keys, is_gpu, shadow: survey::shadow(job, memory) };

    let arguments = context.arguments();
    let is_tested = context.has(|action| matches!(action, Action::Probe(Probe::Test { .. })));
    let control = Control::new(&Needs {
        argument_bytes: arguments.len(),
        counted_stops: if request.count_hits { plan.stops.len() } else { 0 },
        tested_blocks: if is_tested { launch.grid.count() as usize } else { 0 },
        signed_blocks: if context.signs() { launch.grid.count() as usize } else { 0 },
        n_cells: context.shadow.as_ref().map_or(0, |shadow| shadow.n_cells as usize),
        prints: plan.externals.iter().any(|name| name == call::PRINTF),
    });

    let mut frames = String::new();
    let mut functions = String::new();
    let mut frame_bytes = 0;
    for &id in &context.graph.callees_first {
        let lowered = function::lower(&context, id)?;
        frames += &lowered.frame;
        functions += &lowered.definition;
        frame_bytes += lowered.frame_bytes;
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
    let board_words = 3 + launch.block.count() * (u64::from(context.graph.waits[0]) + u64::from(has_sub_group_syncs));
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
