//! The places where a kernel can run, and the one call that runs it on any of them.
//! Listing devices loads a driver, which commands and workers may do, and the daemon never does.

use lanewise_checks::Nominations;
use lanewise_compile::Target;
use lanewise_launch::Launch;
use lanewise_plan::Feature;
use lanewise_program::Program;
use lanewise_trace::{Engine, EngineError, Fault, Job, Request, Run, Trace};

use crate::Residence;
use crate::admit::{admit, admit_launch, refusal};

/// A longer launch is not run again unasked, and the blocks in doubt are only counted.
const MAX_REPEATED_SECONDS: f64 = 10.0;
/// The same where an error has been found, which someone is waiting to see.
const MAX_REPEATED_SECONDS_AFTER_ERROR: f64 = 1.0;
/// A first run's traces have this many times less room than was asked for.
const GLANCE_DIVISOR: u64 = 4;

#[derive(Clone, Debug)]
pub enum Device {
    Simulator,
    Cuda(lanewise_cuda_engine::Device),
    OpenCl(lanewise_opencl_engine::Device),
}

impl Device {
    pub fn list(engine: Engine) -> Vec<Self> {
        match engine {
            Engine::Sim => vec![Self::Simulator],
            Engine::Cuda => lanewise_cuda_engine::devices().into_iter().map(Self::Cuda).collect(),
            Engine::OpenCl => lanewise_opencl_engine::devices().into_iter().map(Self::OpenCl).collect(),
        }
    }

    /// Refuses what no device of the engine has room for. It loads no driver, and reads no buffer.
    pub fn admit_buffers(engine: Engine, launch: &Launch) -> Result<(), EngineError> {
        let mut sizes = launch.allocations.iter().map(|allocation| allocation.bytes.len() as u64);
        match engine {
            Engine::Sim => sizes.try_for_each(|bytes| lanewise_sim::buffer_size(bytes).map(drop)),
            Engine::Cuda | Engine::OpenCl => Ok(()),
        }
    }

    /// Whether a fault has left this process unable to use a GPU again.
    pub fn is_process_spent() -> bool {
        lanewise_cuda_engine::is_spent()
    }

    /// What to compile for. For an OpenCL device, this runs its vendor's compiler.
    pub fn target(&self) -> Result<Target, EngineError> {
        Ok(match self {
            Self::Simulator => Target::default(),
            Self::Cuda(device) => Target { compute_capability: Some(device.capability), ..Target::default() },
            Self::OpenCl(device) => {
                let dialect = lanewise_opencl_engine::dialect(device)?;
                Target {
                    opencl_extensions: Some(dialect.extensions),
                    opencl_macros: dialect.macros,
                    ..Target::default()
                }
            }
        })
    }

    /// Does the part of a run that needs no launch. The run itself reports any failure.
    pub fn warm_up(&self) {
        if let Self::Cuda(device) = self {
            lanewise_cuda_engine::warm_up(device);
        }
    }

    /// `None` on a device that keeps no memory between launches.
    pub fn residence(&self) -> Option<Result<Residence, EngineError>> {
        match self {
            Self::Cuda(device) => Some(Residence::new(device)),
            Self::Simulator | Self::OpenCl(_) => None,
        }
    }

    /// `program` is what the job's plan was made from.
    pub fn run(&self, program: &Program, job: Job) -> Result<Run, EngineError> {
        job.launch.check(job.module).map_err(|error| EngineError::Refused(error.to_string()))?;
        let (engine, features) = self.abilities();
        admit(program, job.plan, engine, features)?;
        admit_launch(program, job.plan, job.launch)?;
        let run = self.confirmed(program, job).map_err(|error| match error {
            EngineError::Unsupported { site, .. } => refusal(program, job.plan, site, format!("{error} on {engine}")),
            other => other,
        })?;
        run.check(job.plan, job.launch, u64::MAX).map_err(|error| EngineError::Failed(error.to_string()))?;
        Ok(run)
    }

    /// Its engine's name in a sentence, and all that the engine has.
    fn abilities(&self) -> (&'static str, &'static [Feature]) {
        match self {
            Self::Simulator => ("the simulator", lanewise_sim::FEATURES),
            Self::Cuda(_) => ("a GPU", lanewise_cuda_engine::FEATURES),
            Self::OpenCl(_) => ("an OpenCL device", lanewise_opencl_engine::FEATURES),
        }
    }

    /// A device surveys the whole grid as it runs. Where that leaves a doubt, it runs again to trace the blocks in doubt.
    /// A launch's first run has short traces, since checking long ones takes seconds, and is made again if they were too short.
    fn confirmed(&self, program: &Program, job: Job) -> Result<Run, EngineError> {
        let is_glance = job.request.trace_first_fault && !matches!(self, Self::Simulator);
        let divisor = if is_glance { GLANCE_DIVISOR } else { 1 };
        let trace_words = job.request.trace_words / divisor;
        let mut run =
            self.dispatch(program, Job { request: &Request { trace_words, ..job.request.clone() }, ..job })?;
        let nominations_of = |run: &mut Run| {
            let survey = run.survey.take().filter(|_| run.is_complete)?;
            Some(Nominations::of(&survey, job.launch))
        };
        let mut nominations = nominations_of(&mut run);
        let has_error = run.faults.iter().any(|fault| fault.kind.is_error());
        let max_seconds = if has_error { MAX_REPEATED_SECONDS_AFTER_ERROR } else { MAX_REPEATED_SECONDS };
        let may_repeat = run.is_complete && run.kernel_seconds <= max_seconds;
        let nominees =
            nominations.as_ref().filter(|_| may_repeat).map(|nominations| nominations.nominees(&run, divisor));
        let nominees = nominees.unwrap_or_default();
        if !nominees.is_empty() || may_repeat && is_glance && run.traces.iter().any(Trace::has_cut) {
            let traced_blocks = run.traces.iter().map(|trace| trace.block).chain(nominees.iter().copied()).collect();
            let request = Request { traced_blocks, compare_unprobed: false, ..job.request.clone() };
            let unprobed = std::mem::take(&mut run.unprobed);
            let again = self.dispatch(program, Job { request: &request, ..job })?;
            run = Run { unprobed, kernel_seconds: run.kernel_seconds + again.kernel_seconds, ..again };
            // Blocks may have raced another way this time.
            nominations = nominations_of(&mut run).or(nominations);
        }
        let Some(nominations) = nominations else { return Ok(run) };
        nominations.settle(&mut run);
        let blamed: Vec<u64> = run.faults.iter().flat_map(Fault::all_witnesses).map(|witness| witness.block).collect();
        run.traces.retain(|trace| !nominees.contains(&trace.block) || blamed.contains(&trace.block));
        Ok(run)
    }

    fn dispatch(&self, program: &Program, job: Job) -> Result<Run, EngineError> {
        let request = with_peers(job);
        let job = Job { request: &request, ..job };
        let mut run = match self {
            // It feeds the checks as it goes.
            Self::Simulator => return lanewise_sim::run(job),
            Self::Cuda(device) => lanewise_cuda_engine::run(job, device)?,
            Self::OpenCl(device) => lanewise_opencl_engine::run(job, device, program)?,
        };
        lanewise_checks::replay(job.plan, job.launch, &mut run, job.request.checks);
        Ok(run)
    }
}

/// What a block's shared memory holds is known only with the traces of all the blocks that can reach it.
fn with_peers(Job { plan, launch, request, .. }: Job) -> Request {
    let mut request = request.clone();
    if plan.reaches_peers && request.traced_threads.len() > 1 && request.window.is_none() {
        let clusters: Vec<u64> = request.traced_blocks.iter().map(|&block| launch.cluster_of(block).0).collect();
        let ranks = 0..launch.cluster.count() as u32;
        for peer in
            clusters.into_iter().flat_map(|cluster| ranks.clone().map(move |rank| launch.block_in(cluster, rank)))
        {
            if !request.traced_blocks.contains(&peer) {
                request.traced_blocks.push(peer);
            }
        }
    }
    request
}
