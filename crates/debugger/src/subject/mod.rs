//! What is being debugged, and the tables over its plan that every question needs.

pub mod arrays;
pub mod facts;
pub mod named;
pub mod product;
pub mod storage;
pub mod tensor;

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use lanewise_launch::Launch;
use lanewise_plan::{Access, Action, Call, Callee, Function, FunctionId, Plan, Probe, SegmentId, Site, Slot, StopId};
use lanewise_program::{Language, Program};
use lanewise_ptx::Register;
use lanewise_symbols::{FileId, Line, Symbols};
use lanewise_trace::{Fault, ThreadId, Witness};
use rustc_hash::FxHashMap;

use crate::Error;
use crate::subject::facts::Facts;
use crate::subject::named::Named;

/// How a segment changes the call stack.
#[derive(Clone, Copy, PartialEq)]
pub enum Exit {
    Stays,
    Calls,
    Returns,
}

pub struct Subject {
    pub program: Arc<Program>,
    pub symbols: Arc<Symbols>,
    pub plan: Arc<Plan>,
    pub launch: Arc<Launch>,
    pub facts: Arc<Facts>,
    /// Whether the plan is the one for stepping through library code.
    pub opens_libraries: bool,
    /// For each function, whether it has source lines, and the plan makes it one step.
    is_closed: Vec<bool>,
    /// For each function, whether it can run while a recursive one does.
    is_in_recursion: Vec<bool>,
    pub stops_by_line: BTreeMap<Line, Vec<StopId>>,
    pub exits: Vec<Exit>,
    pub accesses: Vec<Site>,
    /// The steps that multiply matrices.
    pub products: Vec<Site>,
    /// The first step that writes memory in a way that no trace shows.
    pub unseen_write: Option<Site>,
    /// For each function, once it has been asked for.
    pub register_names: Vec<OnceLock<FxHashMap<Register, (Named, u64)>>>,
    pub tensors: OnceLock<crate::subject::tensor::Tensors>,
    /// The steps that write each register.
    writers: FxHashMap<(FunctionId, Register), Vec<Site>>,
    /// The probes that log each register's new value, with their slots.
    logs: FxHashMap<(FunctionId, Register), Vec<(Site, Slot)>>,
}

fn is_closed(plan: &Plan, symbols: &Symbols, function: &Function) -> bool {
    let sites = || function.steps.iter().map(|step| plan[step.site]);
    sites().all(|site| site.user_line.is_none() && plan[site.segment].stop.is_none())
        && sites().any(|site| symbols.line_at(site.pc).is_some())
}

fn in_recursion(plan: &Plan) -> Vec<bool> {
    let has_recursion = plan.functions.iter().any(|function| function.is_recursive);
    let is_root = |function: &Function| function.is_recursive || has_recursion && function.is_address_taken;
    let mut pending: Vec<usize> = (0..plan.functions.len()).filter(|&index| is_root(&plan.functions[index])).collect();
    let mut is_reached = vec![false; plan.functions.len()];
    while let Some(index) = pending.pop() {
        if !std::mem::replace(&mut is_reached[index], true) {
            let callees = plan.functions[index].steps.iter().filter_map(|step| step.action.callee());
            pending.extend(callees.map(|callee| callee.index()));
        }
    }
    is_reached
}

impl Subject {
    pub fn new(program: Arc<Program>, symbols: Arc<Symbols>, plan: Arc<Plan>, launch: Arc<Launch>) -> Self {
        let mut subject = Self {
            facts: Arc::default(),
            opens_libraries: false,
            is_closed: plan.functions.iter().map(|function| is_closed(&plan, &symbols, function)).collect(),
            is_in_recursion: in_recursion(&plan),
            stops_by_line: BTreeMap::new(),
            exits: vec![Exit::Stays; plan.segments.len()],
            accesses: Vec::new(),
            products: Vec::new(),
            unseen_write: plan
                .functions
                .iter()
                .flat_map(|function| &function.steps)
                .find(|step| step.action.writes_unseen())
                .map(|step| step.site),
            register_names: plan.functions.iter().map(|_| OnceLock::new()).collect(),
            tensors: OnceLock::new(),
            writers: FxHashMap::default(),
            logs: FxHashMap::default(),
            plan: plan.clone(),
            program,
            symbols,
            launch,
        };
        for (id, stop) in (0..).map(StopId).zip(&plan.stops) {
            subject.stops_by_line.entry(stop.line).or_default().push(id);
        }
        for step in plan.functions.iter().flat_map(|function| &function.steps) {
            let info = plan[step.site];
            for register in step.action.writes() {
                subject.writers.entry((info.function, register)).or_default().push(step.site);
            }
            match step.action {
                Action::Call(Call { callee: Callee::Function(_) | Callee::Pointer(_), .. }) => {
                    subject.exits[info.segment.index()] = Exit::Calls
                }
                Action::Return => subject.exits[info.segment.index()] = Exit::Returns,
                Action::Access(_) => subject.accesses.push(step.site),
                Action::Sync(_) if subject.product_at(step.site).is_some() => subject.products.push(step.site),
                Action::Probe(Probe::Log { slot, value })
                    if plan[slot].site < step.site && plan.step(plan[slot].site).action.writes().contains(&value) =>
                {
                    subject.logs.entry((info.function, value)).or_default().push((step.site, slot));
                }
                _ => {}
            }
        }
        subject
    }

    pub fn with_library_plan(&self, plan: Arc<Plan>) -> Self {
        let subject = Self::new(self.program.clone(), self.symbols.clone(), plan, self.launch.clone());
        Self { facts: self.facts.clone(), opens_libraries: true, ..subject }
    }

    /// Whether traces lack the stops of some library function.
    pub fn hides_libraries(&self) -> bool {
        !self.opens_libraries && self.is_closed.contains(&true)
    }

    pub fn is_in_closed_library(&self, segment: SegmentId) -> bool {
        self.is_closed[self.plan[segment].function.index()]
    }

    pub fn is_library(&self, file: FileId) -> bool {
        !self.program.files[file.0 as usize].is_user
    }

    pub fn writers(&self, function: FunctionId, register: Register) -> &[Site] {
        self.writers.get(&(function, register)).map_or(&[], Vec::as_slice)
    }

    pub fn logs(&self, function: FunctionId, register: Register) -> &[(Site, Slot)] {
        self.logs.get(&(function, register)).map_or(&[], Vec::as_slice)
    }

    pub fn is_in_recursion(&self, segment: SegmentId) -> bool {
        self.is_in_recursion[self.plan[segment].function.index()]
    }

    pub fn access(&self, site: Site) -> Option<&Access> {
        match &self.plan.step(site).action {
            Action::Access(access) => Some(access),
            _ => None,
        }
    }

    /// The call, where the segment ends with one.
    pub fn last_site(&self, segment: SegmentId) -> Site {
        self.plan.steps_of(segment).last().expect("a segment has its `Enter`").site
    }

    pub fn n_threads(&self) -> u32 {
        self.launch.block.count() as u32
    }

    pub fn file_name(&self, file: FileId) -> &str {
        &self.program.files[file.0 as usize].name
    }

    pub fn text_of(&self, line: Line) -> Option<&str> {
        self.program.files[line.file.0 as usize]
            .text
            .as_ref()?
            .lines()
            .nth(line.number.checked_sub(1)? as usize)
            .map(str::trim)
    }

    /// The file that the kernel is in, or else the one with this name or this ending.
    pub fn file(&self, name: Option<&str>) -> Result<FileId, Error> {
        let Some(name) = name else {
            let kernel = self.symbols.kernel(&self.launch.kernel).and_then(|kernel| kernel.declared);
            return Ok(kernel.filter(|&line| self.symbols.is_user(line)).map_or(FileId(0), |line| line.file));
        };
        let files = &self.program.files;
        let ends_alike = |long: &str, short: &str| std::path::Path::new(long).ends_with(short);
        let exact = files.iter().position(|file| file.name == name || file.path == name);
        let found = exact
            .or_else(|| files.iter().position(|file| ends_alike(&file.name, name) || ends_alike(name, &file.name)));
        found.map(|index| FileId(index as u32)).ok_or_else(|| {
            let users: Vec<_> = files.iter().filter(|file| file.is_user).map(|file| file.name.as_str()).collect();
            Error::Invalid(format!("the program has no file `{name}`; its own are {}", users.join(", ")))
        })
    }

    /// The first line with code from this one on, and a note if that is another line.
    pub fn line_with_code(&self, file: Option<&str>, number: u32) -> Result<(Line, Option<String>), Error> {
        let asked = Line { file: self.file(file)?, number };
        let next =
            self.stops_by_line.range(asked..).next().map(|(line, _)| *line).filter(|line| line.file == asked.file);
        let Some(line) = next else {
            return Err(Error::Invalid(format!(
                "this kernel has no code at or after line {number} of {}",
                self.file_name(asked.file)
            )));
        };
        Ok((
            line,
            (line != asked)
                .then(|| format!("line {number} has no code in this kernel, so this is line {}", line.number)),
        ))
    }

    /// What the language calls a thread and a block.
    pub fn words(&self) -> (&'static str, &'static str) {
        match self.program.language {
            Language::Cuda | Language::Numba => ("thread", "block"),
            Language::Triton => ("thread", "program"),
            Language::OpenCl => ("work-item", "work-group"),
            Language::Amp => ("thread", "tile"),
        }
    }

    pub fn thread_name(&self, thread: ThreadId) -> String {
        let [x, y, z] = self.launch.block.coordinates(thread.0.into());
        format!("{} ({x},{y},{z})", self.words().0)
    }

    pub fn block_name(&self, block: u64) -> String {
        let [x, y, z] = self.launch.grid.coordinates(block);
        format!("{} ({x},{y},{z})", self.words().1)
    }

    /// The innermost line of the user's own code, or failing that any line.
    pub fn line_of(&self, witness: Witness) -> Option<Line> {
        let site = self.plan[witness.site];
        site.user_line.or_else(|| self.plan[witness.caller?].user_line).or_else(|| self.symbols.line_at(site.pc))
    }
}

/// The threads that a fault names, in the order of its finding's places.
pub fn witnesses(fault: &Fault) -> Vec<Witness> {
    let is_hang = fault.kind.crowds().is_some();
    let is_repeat =
        |other: &Witness| is_hang && (other.site, other.caller) == (fault.witness.site, fault.witness.caller);
    [fault.witness].into_iter().chain(fault.all_witnesses().skip(1).filter(|other| !is_repeat(other))).collect()
}
