//! A program read once, and a kernel of it planned once, for all their launches.

use std::sync::Arc;

use lanewise_launch::{Binding, Launch, ReadFile, Signature, Spec};
use lanewise_plan::{MalformedPlan, Plan, PlanError};
use lanewise_program::Program;
use lanewise_ptx::{Function, Module, Space, Variable};
use lanewise_symbols::{Symbols, demangle};
use lanewise_trace::{EngineError, Job, Request, Run};

use crate::{Device, at_line};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot read the compiled program: {0}")]
    Unreadable(String),
    #[error("{0}")]
    Unplannable(String),
    #[error(transparent)]
    MalformedPlan(#[from] MalformedPlan),
}

/// Cheap to clone.
#[derive(Clone)]
pub struct Compiled {
    pub program: Arc<Program>,
    pub module: Arc<Module>,
    pub symbols: Arc<Symbols>,
}

/// Cheap to clone.
#[derive(Clone)]
pub struct Kernel {
    pub compiled: Compiled,
    pub plan: Arc<Plan>,
}

impl Compiled {
    pub fn read(program: Program) -> Result<Self, Error> {
        let module = lanewise_ptx::parse(&program.ptx).map_err(|error| Error::Unreadable(error.to_string()))?;
        let symbols = Symbols::read(&program, &module).map_err(|error| Error::Unreadable(error.to_string()))?;
        Ok(Self { program: program.into(), module: module.into(), symbols: symbols.into() })
    }

    pub fn entries(&self) -> impl Iterator<Item = &Function> {
        self.module.functions.iter().filter(|function| function.is_entry && function.body.is_some())
    }

    /// The global and constant ones, with those that are static in a function.
    pub fn variables(&self) -> impl Iterator<Item = &Variable> {
        let statics = self.module.functions.iter().flat_map(|function| &function.variables);
        let all = self.module.variables.iter().chain(statics);
        all.filter(|variable| matches!(variable.space, Space::Global | Space::Const))
    }

    pub fn signatures(&self) -> Vec<Signature> {
        self.symbols.own_kernels().map(|kernel| Signature::of(kernel, &self.symbols)).collect()
    }

    pub fn bind(&self, spec: &Spec, read_file: ReadFile, max_bytes: u64) -> Result<Launch, lanewise_launch::Error> {
        let Self { program, module, symbols } = self;
        spec.bind(Binding { language: program.language, module, symbols, read_file, max_bytes })
    }

    /// As [`Spec::rehearse`] does.
    pub fn rehearse(&self, spec: &Spec, read_file: ReadFile, max_bytes: u64) -> Result<Launch, lanewise_launch::Error> {
        let Self { program, module, symbols } = self;
        spec.rehearse(Binding { language: program.language, module, symbols, read_file, max_bytes })
    }

    /// `symbol` is the entry's name in the PTX.
    pub fn kernel(&self, symbol: &str) -> Result<Kernel, Error> {
        self.planned(Plan::new(self.program.language, &self.module, &self.symbols, symbol))
    }

    fn planned(&self, plan: Result<Plan, PlanError>) -> Result<Kernel, Error> {
        let plan = plan.map_err(|error| {
            let line = match error {
                PlanError::Malformed { pc, .. } => self.symbols.user_line_at(pc),
                PlanError::NoSuchKernel(_) => None,
            };
            Error::Unplannable(at_line(&self.program, line, error))
        })?;
        Ok(Kernel { compiled: self.clone(), plan: plan.into() })
    }

    /// The same with the stops and variables of library code, whose traces are many times as long.
    pub fn kernel_with_open_libraries(&self, symbol: &str) -> Result<Kernel, Error> {
        self.planned(Plan::with_open_libraries(self.program.language, &self.module, &self.symbols, symbol))
    }

    /// Runs mean something only under the plan that they were made with, so kept runs bring their own.
    pub fn kernel_with(&self, kept_plan: Plan) -> Result<Kernel, Error> {
        kept_plan.check(&self.symbols, self.program.files.len())?;
        Ok(Kernel { compiled: self.clone(), plan: kept_plan.into() })
    }
}

impl Kernel {
    /// The entry's name in the PTX.
    pub fn symbol(&self) -> &str {
        &self.plan.entry().name
    }

    /// As the source spells it. A C++ AMP kernel is `parallel_for_each at app.cpp:12`.
    pub fn name(&self) -> String {
        let described = self.compiled.symbols.kernel(self.symbol());
        described.map_or_else(|| demangle(self.symbol()), |kernel| kernel.name.clone())
    }

    pub fn job<'a>(&'a self, launch: &'a Launch, request: &'a Request) -> Job<'a> {
        Job { module: &self.compiled.module, plan: &self.plan, launch, request, progress: &|_| {} }
    }

    pub fn run(&self, device: &Device, launch: &Launch, request: &Request) -> Result<Run, EngineError> {
        device.run(&self.compiled.program, self.job(launch, request))
    }
}
