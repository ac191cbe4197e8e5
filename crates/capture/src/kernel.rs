//! A planned kernel, with what a capture must know to copy its launches.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::Arc;

use anyhow::Result;
use lanewise_kernel::Compiled;
use lanewise_launch::{Dim3, Launch, Places};
use lanewise_plan::Plan;
use lanewise_ptx::{Base, Function, Initializer, Module, Operand, Space, Variable};
use lanewise_trace::{Checks, Request, Run};

use crate::Host;

pub struct Kernel {
    planned: lanewise_kernel::Kernel,
    /// The global and constant variables that its code names, or that their initializers do.
    pub variables: Vec<Variable>,
}

impl Deref for Kernel {
    type Target = lanewise_kernel::Kernel;

    fn deref(&self) -> &Self::Target {
        &self.planned
    }
}

impl Kernel {
    pub fn new(compiled: &Compiled, symbol: &str) -> Result<Arc<Self>> {
        let planned = compiled.kernel(symbol)?;
        let variables = named_variables(&planned.plan, &compiled.module);
        Ok(Arc::new(Self { planned, variables }))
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
            kernel: self.symbol().to_owned(),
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
        let request = Request { checks, ..Request::default() };
        Ok(host.run(&self.compiled.program, self.job(launch, &request))?)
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
