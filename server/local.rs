//! A launch run in this process, for the commands that need no daemon. Starts no runtime and opens no database.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use lanewise_compile::{Progress, Target, Unit, python};
use lanewise_debugger::{Error, Recorder, Recording};
use lanewise_kernel::{Compiled, Kernel};
use lanewise_launch::{DEFAULT_MAX_BYTES, Launch, Spec, StreamRace};
use lanewise_plan::Plan;
use lanewise_program::{Language, Program};
use lanewise_stored::Stored;
use lanewise_trace::{Job, Matches, Request, Run};

use crate::device::{Choice, Device};
use crate::kernel::{LIBRARY_PLAN_FILE, Ready};
use crate::problem::{Problem, Result};
use crate::sessions::{Bundle, KeptRun};

pub struct Local {
    pub ready: Ready,
    pub device: Device,
    /// For a captured launch, its step in its program, and the races of that program.
    pub in_program: Option<(u64, Vec<StreamRace>)>,
    compiled: Compiled,
    library_plan: OnceLock<Arc<Plan>>,
    runs: Mutex<Vec<(Request, Recording)>>,
}

/// The folder that a launch file's paths start from.
pub fn folder_of(launch_file: &Path) -> &Path {
    launch_file.parent().unwrap_or(Path::new("."))
}

/// The source that a launch file names, with its headers, and the options of a build nearby before its own.
pub fn unit_of(spec: &Spec, folder: &Path) -> Result<Unit> {
    match (&spec.source, &spec.program) {
        (Some(source), _) => {
            let source = folder.join(source.replace('\\', "/"));
            let options = [lanewise_capture::recorded_options(&source), spec.options.clone()].concat();
            Ok(Unit::read(&source, &options, folder)?.for_kernel(spec.kernel.as_deref()))
        }
        (None, Some(program)) => {
            Err(Problem::invalid(format!("this file names a whole program: use `lanewise run {program}`")))
        }
        (None, None) => Err(Problem::invalid("the launch needs `source`, the name of its .cu, .cl or .py file")),
    }
}

/// The Python file that a launch file names, if it names one.
pub fn python_source(spec: &Spec, folder: &Path) -> Option<PathBuf> {
    spec.source.as_ref().filter(|source| python::is_source(source)).map(|source| folder.join(source.replace('\\', "/")))
}

/// Runs the Python that builds a launch file's kernel, and binds the launch to it.
pub fn python_launch(
    spec: &Spec,
    source: &Path,
    folder: &Path,
    target: &Target,
    progress: Progress,
) -> Result<(Compiled, Launch)> {
    if !spec.options.is_empty() {
        return Err(Problem::invalid("a Python kernel takes no `options`; its constants are among the `args`"));
    }
    let (program, launch) = python::build_for_launch(source, folder, &spec.to_json(), target, progress)?;
    bind_built(program, launch, &|name| std::fs::read(folder.join(name)).map_err(|error| error.to_string()))
}

/// Binds the launch that Python gave with its build, which has only the one kernel.
pub fn bind_built(
    program: Program,
    launch: serde_json::Value,
    read_file: &dyn Fn(&str) -> Result<Vec<u8>, String>,
) -> Result<(Compiled, Launch)> {
    let compiled = Compiled::read(program)?;
    let mut spec = Spec::from_json(launch)?;
    spec.kernel = None;
    let launch = compiled.bind(&spec, read_file, DEFAULT_MAX_BYTES)?;
    Ok((compiled, launch))
}

impl Local {
    pub fn open(spec: &Spec, folder: &Path, choice: &Choice, progress: Progress) -> Result<Self> {
        if let Some(source) = python_source(spec, folder) {
            let device = choice.find_here(Language::Cuda)?;
            let target = device.target().map_err(Problem::unavailable)?;
            let (compiled, launch) = python_launch(spec, &source, folder, &target, progress)?;
            device.admit(&launch)?;
            return Self::new(compiled, launch, device);
        }
        let unit = unit_of(spec, folder)?;
        let device = choice.find_here(unit.language)?;
        let target = device.target().map_err(Problem::unavailable)?;
        let compiled = Compiled::read(lanewise_compile::compile(&unit, &target, progress)?)?;
        let read_file = |name: &str| std::fs::read(folder.join(name)).map_err(|error| error.to_string());
        device.admit(&compiled.rehearse(spec, &read_file, DEFAULT_MAX_BYTES)?)?;
        let launch = compiled.bind(spec, &read_file, DEFAULT_MAX_BYTES)?;
        Self::new(compiled, launch, device)
    }

    pub fn new(compiled: Compiled, launch: Launch, device: Device) -> Result<Self> {
        Self::of_kernel(compiled.kernel(&launch.kernel)?, launch, device)
    }

    fn of_kernel(kernel: Kernel, launch: Launch, device: Device) -> Result<Self> {
        let ready = Ready::new(&kernel, launch)?;
        ready.debugger.set_compiler(lanewise_compile::answer);
        let compiled = kernel.compiled;
        Ok(Self { ready, device, compiled, in_program: None, library_plan: OnceLock::new(), runs: Mutex::default() })
    }

    /// The same launch under another plan, with no runs yet.
    pub fn under(&self, plan: Arc<Plan>) -> Result<Self> {
        let kernel = Kernel { compiled: self.compiled.clone(), plan };
        Self::of_kernel(kernel, Launch::clone(&self.ready.launch), self.device.clone())
    }

    /// The chosen device makes any run that the file lacks.
    pub fn of_export(file: &[u8], choice: &Choice) -> Result<Self> {
        let bundle = Bundle::from_bytes(file, DEFAULT_MAX_BYTES)?;
        let compiled = Compiled::read(Stored::from_bytes(&bundle.program).map_err(Problem::invalid)?)?;
        let launch = Launch::from_bytes(&bundle.launch).map_err(Problem::invalid)?;
        let device = choice.find_here(compiled.program.language)?;
        let Some(plan) = &bundle.plan else { return Self::new(compiled, launch, device) };
        let kernel = compiled.kernel_with(Plan::from_bytes(plan).map_err(Problem::invalid)?)?;
        let local = Self::of_kernel(kernel, launch, device)?;
        if let Some(bytes) = bundle.data_files.get(LIBRARY_PLAN_FILE) {
            let plan = local.ready.read_plan(bytes)?;
            local.library_plan.get_or_init(|| plan.into());
        }
        let recorded = |(KeptRun { request, bytes }, number): (KeptRun, u32)| {
            let run = Run::from_bytes(&bytes).map_err(Problem::invalid)?;
            let library_plan = local.library_plan.get().filter(|_| number > 1).map(Arc::as_ref);
            local.ready.check_run(&request, &run, library_plan, u64::MAX)?;
            let recording = Recording { number, run: run.into(), opens_libraries: request.opens_libraries };
            Ok((request, recording))
        };
        let runs = bundle.runs.into_iter().zip(1..).map(recorded).collect::<Result<_>>()?;
        Ok(Self { runs: Mutex::new(runs), ..local })
    }

    /// With its runs so far.
    pub fn bundle(&self) -> Bundle {
        let runs = self.runs.lock().expect("no holder panics");
        let kept = |(request, recording): &(Request, Recording)| KeptRun {
            request: request.clone(),
            bytes: recording.run.to_bytes(),
        };
        let mut bundle = Bundle::of_launch(&self.ready.program, &self.ready.launch);
        bundle.plan = Some(self.ready.plan.to_bytes());
        bundle.runs = runs.iter().map(kept).collect();
        bundle.data_files.extend(self.library_plan.get().map(|plan| (LIBRARY_PLAN_FILE.to_owned(), plan.to_bytes())));
        bundle
    }

    fn run(&self, plan: &Plan, request: &Request) -> Result<Run> {
        let job = Job { module: &self.compiled.module, plan, launch: &self.ready.launch, request, progress: &|_| {} };
        Ok(self.device.run(&self.ready.program, job)?)
    }
}

impl Recorder for Local {
    fn recording(&self, number: u32) -> Result<Option<Recording>, Error> {
        let runs = self.runs.lock().expect("no holder panics");
        Ok(runs.iter().map(|(_, recording)| recording).find(|recording| recording.number == number).cloned())
    }

    fn traced_blocks(&self) -> Result<Vec<(u32, Vec<u64>)>, Error> {
        let runs = self.runs.lock().expect("no holder panics");
        Ok(runs
            .iter()
            .map(|(request, recording)| (recording.number, self.ready.whole_blocks(request, &recording.run)))
            .collect())
    }

    fn library_plan(&self) -> Result<Arc<Plan>, Error> {
        if let Some(plan) = self.library_plan.get() {
            return Ok(plan.clone());
        }
        let kernel = self.compiled.kernel_with_open_libraries(&self.ready.launch.kernel).map_err(Problem::from)?;
        Ok(self.library_plan.get_or_init(|| kernel.plan).clone())
    }

    fn record(&self, request: &Request) -> Result<Recording, Error> {
        let mut runs = self.runs.lock().expect("no holder panics");
        if let Some((_, recording)) = runs.iter().find(|(kept, _)| kept == request) {
            return Ok(recording.clone());
        }
        let opens_libraries = request.opens_libraries;
        let plan = if opens_libraries { self.library_plan()? } else { self.ready.plan.clone() };
        let recording =
            Recording { number: runs.len() as u32 + 1, run: self.run(&plan, request)?.into(), opens_libraries };
        runs.push((request.clone(), recording.clone()));
        Ok(recording)
    }

    fn search(&self, plan: &Plan) -> Result<Matches, Error> {
        Ok(self.run(plan, &Request::default())?.matches)
    }
}
