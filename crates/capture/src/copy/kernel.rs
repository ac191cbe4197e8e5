//! A planned kernel, with what a capture must know to copy its launches.

use std::collections::{BTreeSet, HashMap};
use std::ops::Deref;
use std::sync::Arc;

use anyhow::Result;
use lanewise_kernel::Compiled;
use lanewise_launch::{Dim3, Launch};
use lanewise_plan::Plan;
use lanewise_ptx::{Base, Function, Initializer, Module, Operand, Space, Variable};
use lanewise_trace::{Checks, Request, Run};

use crate::Host;

pub struct Kernel {
    planned: lanewise_kernel::Kernel,
    /// The global and constant variables that its code names, or that their initializers do.
    pub variables: Vec<Variable>,
    /// The symbols that its code names, through any depth of calls. The plan has inlined many of them away.
    symbols: BTreeSet<String>,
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
        let symbols = symbols_named(&planned.plan, &compiled.module);
        let is_named = |variable: &&Variable| variable.space != Space::Shared && symbols.contains(&variable.name);
        let variables = planned.plan.variables.iter().filter(is_named).cloned().collect();
        Ok(Arc::new(Self { planned, variables, symbols }))
    }

    pub fn reaches(&self, function: &str) -> bool {
        self.symbols.contains(function)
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
    pub fn launch(&self, grid: Dim3, block: Dim3, fuel: Option<u32>) -> Launch {
        let mut launch = Launch { fuel, ..Launch::new(self.symbol(), grid, block) };
        if let Some(entry) = self.compiled.module.function(self.symbol()) {
            launch.follow_attributes(entry);
        }
        launch
    }

    pub fn run(&self, launch: &Launch, checks: Checks, host: &dyn Host) -> Result<Run> {
        let request = Request { checks, ..Request::default() };
        Ok(host.run(&self.compiled.program, self.job(launch, &request))?)
    }
}

fn symbols_named(plan: &Plan, module: &Module) -> BTreeSet<String> {
    let functions: HashMap<&String, &Function> =
        module.functions.iter().map(|function| (&function.name, function)).collect();
    let variables: HashMap<&String, &Variable> =
        plan.variables.iter().map(|variable| (&variable.name, variable)).collect();
    let mut pending: Vec<&String> = plan.functions.iter().map(|function| &function.name).collect();
    let mut named = BTreeSet::new();
    while let Some(name) = pending.pop() {
        if !named.insert(name.clone()) {
            continue;
        }
        let instructions = functions.get(name).into_iter().flat_map(|function| function.instructions());
        pending.extend(instructions.flat_map(|(_, instruction)| &instruction.operands).filter_map(|operand| {
            match operand {
                Operand::Symbol(name, _) | Operand::Address(Base::Symbol(name), _) => Some(name),
                _ => None,
            }
        }));
        pending.extend(variables.get(name).into_iter().flat_map(|variable| &variable.initial).filter_map(|element| {
            match element {
                Initializer::Address { symbol, .. } => Some(symbol),
                Initializer::Bits(_) => None,
            }
        }));
    }
    named
}
