//! Turns the planner's routines into [`Code`] for one launch.

mod access;
mod call;
mod compute;
mod fragment;
pub mod operand;
mod probe;
mod sync;

use lanewise_checks::{Flow, Place};
use lanewise_launch::Launch;
use lanewise_plan::{Action, Call, Callee, Function, FunctionId, Label, Plan, Routine, Runnable, Task, Work};
use lanewise_ptx::Type;
use lanewise_trace::{EngineError, Job};

use crate::code::{Code, Kind, Node, Origin, Variant, Word, Words};
use crate::memory::AddressMap;
use crate::optimize::Linker;
use crate::semantics::Kernel;
use crate::semantics::Question;

/// The name of what is not supported.
type Lowered<T = ()> = Result<T, String>;

const ZERO: Word = Word::Constant(0);

pub fn decode(job: Job, runnable: &Runnable, map: &AddressMap, variant: Variant) -> Result<Code, EngineError> {
    let mut linker = Linker::new(job.plan, variant);
    for (id, routine) in runnable.routines() {
        let mut lowering = Lowering {
            plan: job.plan,
            launch: job.launch,
            map,
            variant,
            is_entry: id == FunctionId(0),
            nodes: Vec::new(),
            n_virtuals: 0,
            origin: Origin::default(),
            scope: Scope::empty(&routine.function),
        };
        lowering
            .routine(routine)
            .map_err(|what| EngineError::Unsupported { what, site: lowering.origin.place.site })?;
        let local_bytes = routine.frame_bytes + lowering.scope.alloca_bytes;
        linker.add(id, lowering.nodes, lowering.n_virtuals, local_bytes);
    }
    Ok(linker.finish())
}

/// A routine's names, as words.
struct Scope<'a> {
    function: &'a Function,
    /// Each register's first virtual word.
    registers: Vec<u32>,
    parameters: Vec<Words>,
    result: Words,
    /// How much of the frame is in use at the present task.
    frame_end: u32,
    carry: Word,
    /// What the frame has for `alloca`, after its own bytes.
    alloca_bytes: u32,
    /// The local address at which the next `alloca` may begin.
    stack_top: Word,
}

impl<'a> Scope<'a> {
    fn empty(function: &'a Function) -> Self {
        Self {
            function,
            registers: Vec::new(),
            parameters: Vec::new(),
            result: Words::new(),
            frame_end: 0,
            carry: ZERO,
            alloca_bytes: 0,
            stack_top: ZERO,
        }
    }
}

/// Lowers one routine.
struct Lowering<'a> {
    plan: &'a Plan,
    launch: &'a Launch,
    map: &'a AddressMap,
    variant: Variant,
    is_entry: bool,
    nodes: Vec<Node>,
    n_virtuals: u32,
    origin: Origin,
    scope: Scope<'a>,
}

fn rows_of(ty: Type) -> usize {
    ty.bits().div_ceil(32) as usize
}

impl Lowering<'_> {
    fn fresh(&mut self, count: usize) -> Words {
        let first = self.n_virtuals;
        self.n_virtuals += count as u32;
        (first..self.n_virtuals).map(Word::Virtual).collect()
    }

    fn push(&mut self, kind: Kind, outs: &[Word], ins: &[Word]) {
        self.nodes.push(Node { kind, origin: self.origin, outs: outs.into(), ins: ins.into() });
    }

    fn produce(&mut self, kind: Kind, n_outs: usize, ins: &[Word]) -> Words {
        let outs = self.fresh(n_outs);
        self.push(kind, &outs, ins);
        outs
    }

    fn apply(&mut self, kernel: Kernel, ins: &[Word]) -> Word {
        self.produce(Kind::Compute(kernel), 1, ins)[0]
    }

    fn tasks(&mut self, routine: &Routine) -> Lowered {
        if self.variant.follows_flow {
            self.follow(Flow::begin(&routine.function))?;
        }
        for Task { work, position, .. } in &routine.tasks {
            let place = Place { site: position.site, caller: position.caller };
            self.origin = Origin { place, is_user: self.plan[position.site].user_line.is_some() };
            self.scope.frame_end = position.live_bytes + self.scope.alloca_bytes;
            match work {
                Work::Action(action) if self.variant.follows_flow => self.followed_action(action)?,
                Work::Action(action) => self.action(action)?,
                Work::Renew(bytes) if self.variant.is_observed => {
                    let end = bytes.end.max(if routine.has_growing_frame { self.scope.frame_end } else { 0 });
                    self.push(Kind::Renew(bytes.start..end), &[], &[]);
                }
                Work::Renew(_) => {}
                &Work::Count(counter) => self.push(Kind::Count(counter), &[], &[]),
            }
        }
        Ok(())
    }

    fn followed_action(&mut self, action: &Action) -> Lowered {
        let function = self.scope.function;
        if let Some(flow) = Flow::before(function, action, !self.origin.is_user) {
            self.follow(flow)?;
        }
        self.action(action)?;
        match action {
            Action::Call(call @ Call { callee: Callee::Function(_) | Callee::Pointer(_), .. }) => {
                self.follow(Flow::after(function, call))
            }
            _ => Ok(()),
        }
    }

    fn follow(&mut self, flow: Flow) -> Lowered {
        let mut ins = Words::new();
        for &register in &flow.needs {
            ins.extend(self.read(&register.into(), Type::B64)?);
        }
        self.push(Kind::Flow(Box::new(flow)), &[], &ins);
        Ok(())
    }

    fn action(&mut self, action: &Action) -> Lowered {
        let label = |label: &Label| label.0;
        match action {
            Action::Label(own) => self.push(Kind::Label(label(own)), &[], &[]),
            Action::Jump { guard: None, target } => self.push(Kind::Jump(label(target)), &[], &[]),
            Action::Jump { guard: Some(guard), target } => {
                let kind =
                    Kind::Branch { target: label(target), question: Question::IsNonzero, is_negated: guard.negated };
                self.push(kind, &[], &self.register(guard.predicate)[..1]);
            }
            Action::Switch { index, targets } => {
                let index = self.read(index, Type::U32)?;
                self.push(Kind::Switch(targets.iter().map(label).collect()), &[], &index);
            }
            Action::Call(call) => self.call(call)?,
            Action::Return if self.is_entry => self.push(Kind::Exit, &[], &[]),
            Action::Return => self.push(Kind::Return, &[], &self.scope.result.clone()),
            Action::Exit => self.push(Kind::Exit, &[], &[]),
            Action::Trap => self.push(Kind::Trap, &[], &[]),
            Action::Compute(instruction) => self.compute(instruction)?,
            Action::Access(access) => self.access(access)?,
            Action::Sync(sync) => self.sync(sync)?,
            Action::Probe(probe) => self.probe(probe)?,
        }
        Ok(())
    }
}

fn unsupported(instruction: &lanewise_ptx::Instruction) -> String {
    format!("this form of `{}`", instruction.spelling())
}
