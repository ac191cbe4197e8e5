//! Calls of the program's own functions and operators. The compiler makes a lambda of the call, so it is the one that
//! picks the overload, and that lambda's PTX is interpreted against a recorded thread. It may write only its own stack.

mod interpret;
mod memory;

use std::collections::HashMap;
use std::sync::Arc;

use lanewise_program::Capture;
use lanewise_ptx::{Function, Module, Op, Statement};
use lanewise_sim::{Formula, formula};
use lanewise_symbols::Type;

pub(crate) use memory::is_scratch;

use crate::{Expression, Location, Machine, Reading, Shape};
use interpret::Interpreter;

/// Where a name of a function's own is, while the function runs.
#[derive(Clone, Copy)]
enum Home {
    Frame(u64),
    Parameter(usize),
    Result,
}

/// What is worked out once about a function.
struct Prepared {
    /// Indices of statements.
    labels: HashMap<String, usize>,
    homes: HashMap<String, Home>,
    frame_bytes: u64,
}

/// The lambdas of one compile, with all that they call.
pub struct Library {
    module: Module,
    /// For each of the module's functions.
    prepared: Vec<Prepared>,
    indices: HashMap<String, usize>,
    formulas: HashMap<Op, Formula>,
}

/// A lambda that takes where to put its result's address, and then some numbers.
#[derive(Clone, Debug)]
pub struct Routine {
    pub library: Arc<Library>,
    pub symbol: String,
    pub captures: Vec<Capture>,
    pub result: Type,
}

#[derive(Debug)]
pub struct Call {
    pub routine: Routine,
    /// What each of the routine's captures means.
    pub captures: Vec<Expression>,
    pub arguments: Vec<Expression>,
    pub shape: Shape,
}

impl std::fmt::Debug for Library {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{} functions", self.prepared.len())
    }
}

fn prepare(function: &Function) -> Prepared {
    let label = |(index, statement): (usize, &Statement)| match statement {
        Statement::Label(_, name) => Some((name.clone(), index)),
        _ => None,
    };
    let labels = function.statements().iter().enumerate().filter_map(label).collect();
    let mut homes = HashMap::new();
    let mut frame_bytes = 0u64;
    for variable in function.variables.iter().filter(|variable| memory::is_on_stack(variable.space)) {
        homes.insert(variable.name.clone(), Home::Frame(frame_bytes));
        frame_bytes += variable.bytes().min(u32::MAX.into()).next_multiple_of(memory::ALIGN);
    }
    let parameters = function.parameters.iter().enumerate();
    homes.extend(parameters.map(|(index, parameter)| (parameter.name.clone(), Home::Parameter(index))));
    homes.extend(function.result.iter().map(|result| (result.name.clone(), Home::Result)));
    Prepared { labels, homes, frame_bytes }
}

impl Library {
    pub fn parse(ptx: &str) -> Result<Self, lanewise_ptx::ParseError> {
        let module = lanewise_ptx::parse(ptx)?;
        let mut formulas = HashMap::new();
        for (_, instruction) in module.functions.iter().flat_map(Function::instructions) {
            if !formulas.contains_key(&instruction.op()) {
                formulas.extend(formula(instruction.op()).map(|formula| (instruction.op(), formula)));
            }
        }
        let defined = module.functions.iter().enumerate().filter(|(_, function)| function.body.is_some());
        let indices = defined.map(|(index, function)| (function.name.clone(), index)).collect();
        Ok(Self { prepared: module.functions.iter().map(prepare).collect(), indices, formulas, module })
    }
}

impl Call {
    /// Gives `read` the result's location, and a machine that has the call's temporaries too.
    pub fn run<T>(&self, machine: &dyn Machine, read: impl FnOnce(&dyn Machine, Location) -> T) -> Reading<T> {
        let mut interpreter = Interpreter::start(self, machine)?;
        let address = interpreter.finish()?;
        Ok(read(&interpreter.memory, interpreter.memory.location(address)))
    }
}
