//! A program read once, and a kernel of it planned once, for all their launches.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use lanewise_launch::{Dim3, Launch, Places};
use lanewise_plan::Plan;
use lanewise_program::Program;
use lanewise_ptx::{Base, Function, Initializer, Module, Operand, Space, Variable};
use lanewise_symbols::{Symbols, demangle};
use lanewise_trace::{Checks, EngineError, Job, Request, Run};

use crate::Host;

pub struct Code {
    pub program: Arc<Program>,
    pub module: Module,
    pub symbols: Symbols,
}

pub struct Kernel {
    pub code: Arc<Code>,
    pub symbol: String,
    pub plan: Plan,
    /// The global and constant variables that its code names, or that their initializers do.
    pub variables: Vec<Variable>,
}

impl Code {
    pub fn read(program: Program) -> Result<Arc<Self>> {
        let module = lanewise_ptx::parse(&program.ptx).context("its PTX cannot be read")?;
        let symbols = Symbols::read(&program, &module).context("its debug information cannot be read")?;
        Ok(Arc::new(Self { program: program.into(), module, symbols }))
    }

    pub fn entries(&self) -> impl Iterator<Item = &Function> {
        self.module.functions.iter().filter(|function| function.is_entry && function.body.is_some())
    }

    /// The global and constant ones, with those that are static in a function.
    pub fn variables(&self) -> impl Iterator<Item = &Variable> {
        let all = self.module.variables.iter().chain(self.module.functions.iter().flat_map(|it| &it.variables));
        all.filter(|variable| matches!(variable.space, Space::Global | Space::Const))
    }

    pub fn kernel(self: &Arc<Self>, symbol: &str) -> Result<Arc<Kernel>> {
        let plan = Plan::new(self.program.language, &self.module, &self.symbols, symbol)?;
        let variables = named_variables(&plan, &self.module);
        Ok(Arc::new(Kernel { code: self.clone(), symbol: symbol.to_owned(), plan, variables }))
    }
}

impl Kernel {
    /// As the source spells it. A C++ AMP kernel is `parallel_for_each at app.cpp:12`.
    pub fn name(&self) -> String {
        self.code.symbols.kernel(&self.symbol).map_or_else(|| demangle(&self.symbol), |it| it.name.clone())
    }

    pub fn names(&self, variable: &str) -> bool {
        self.variables.iter().any(|named| named.name == variable)
    }

    pub fn parameter_bytes(&self) -> Vec<u64> {
        self.plan.entry().parameters.iter().map(Variable::bytes).collect()
    }

    /// False for a library's kernel that calls nothing of the user's.
    pub fn has_user_code(&self) -> bool {
        self.plan.sites.iter().any(|site| site.user_line.is_some())
    }

    /// A CUDA launch with no arguments and no memory yet.
    pub fn launch(&self, grid: Dim3, block: Dim3, fuel: u32) -> Launch {
        Launch {
            kernel: self.symbol.clone(),
            grid,
            block,
            dimensions: 3,
            global_offset: [0; 3],
            dynamic_shared_bytes: 0,
            arguments: Vec::new(),
            allocations: Vec::new(),
            variables: BTreeMap::new(),
            places: Places::default(),
            fuel,
        }
    }

    pub fn run(&self, launch: &Launch, checks: Checks, host: &dyn Host) -> Result<Run> {
        let Code { program, module, .. } = &*self.code;
        launch.check(module)?;
        let request = &Request { checks, ..Request::default() };
        host.run(program, Job { module, plan: &self.plan, launch, request, progress: &|_| {} }).map_err(|error| {
            let EngineError::Unsupported { site, .. } = &error else { return error.into() };
            match self.plan.sites[site.index()].user_line {
                Some(line) => anyhow!("{}:{}: {error}", program.files[line.file.0 as usize].name, line.number),
                None => error.into(),
            }
        })
    }
}

fn named_variables(plan: &Plan, module: &Module) -> Vec<Variable> {
    let functions = plan.functions.iter().filter_map(|function| module.function(&function.name));
    let operands = functions.flat_map(Function::instructions).flat_map(|(_, instruction)| &instruction.operands);
    let mut named: Vec<&String> = operands
        .filter_map(|operand| match operand {
            Operand::Symbol(name, _) | Operand::Address(Base::Symbol(name), _) => Some(name),
            _ => None,
        })
        .collect();
    let mut unnamed: BTreeMap<_, _> = plan.variables.iter().map(|it| (&it.name, it)).collect();
    let mut variables = Vec::new();
    while let Some(name) = named.pop() {
        let Some(variable) = unnamed.remove(name).filter(|it| it.space != Space::Shared) else { continue };
        variables.push(variable.clone());
        named.extend(variable.initial.iter().filter_map(|element| match element {
            Initializer::Address { symbol, .. } => Some(symbol),
            Initializer::Bits(_) => None,
        }));
    }
    variables
}
