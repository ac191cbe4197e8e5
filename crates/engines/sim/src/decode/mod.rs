//! Turns a plan into [`Code`] for one launch. Whatever the simulator lacks is refused here, before anything runs.
//!
//! Variants differ in their probes and in what is inlined, but never in the order in which lanes run or in the
//! address of a local, so all of them give the same results.

mod access;
mod call;
mod compute;
mod fragment;
pub mod operand;
mod probe;
mod sync;

use lanewise_checks::{Flow, Place};
use lanewise_launch::Launch;
use lanewise_plan::{Action, Call, Callee, Function, FunctionId, Label, Plan, Site};
use lanewise_ptx::Type;
use lanewise_trace::EngineError;

use crate::code::{Code, Kind, Node, Origin, Variant, Word, Words};
use crate::memory::AddressMap;
use crate::optimize::Linker;
use crate::semantics::Kernel;

/// The name of what is not supported.
type Lowered<T = ()> = Result<T, String>;

const ZERO: Word = Word::Constant(0);

pub fn decode(plan: &Plan, launch: &Launch, map: &AddressMap, variant: Variant) -> Result<Code, EngineError> {
    let (is_small, mut linker) = (call::worth_inlining(plan), Linker::new(plan, variant));
    let ids = (0..).map(FunctionId).zip(&plan.functions);
    let mut wanted: Vec<FunctionId> = ids.filter(|(_, function)| function.is_address_taken).map(|(id, _)| id).collect();
    wanted.push(FunctionId(0));
    while let Some(id) = wanted.pop() {
        if linker.has(id) {
            continue;
        }
        let mut lowering = Lowering {
            plan,
            launch,
            map,
            variant,
            is_small: &is_small,
            wanted: &mut wanted,
            is_entry: id == FunctionId(0),
            nodes: Vec::new(),
            n_virtuals: 0,
            n_labels: 0,
            local_bytes: 0,
            origin: Origin::default(),
            scope: Scope::empty(&plan[id]),
        };
        lowering.routine(id).map_err(|what| EngineError::Unsupported { what, site: lowering.origin.place.site })?;
        linker.add(id, lowering.nodes, lowering.n_virtuals, lowering.local_bytes);
    }
    Ok(linker.finish())
}

/// One function's names, as they stand in one routine.
struct Scope<'a> {
    function: &'a Function,
    /// Each register's first virtual word.
    registers: Vec<u32>,
    parameters: Vec<Words>,
    result: Words,
    /// Where each local begins in the routine's frame.
    locals: Vec<u32>,
    frame_end: u32,
    first_label: u32,
    /// Where a return goes when the function is inlined.
    end: Option<u32>,
    caller: Option<Site>,
    carry: Word,
    /// The local address at which the next `alloca` may begin.
    stack_top: Word,
}

impl<'a> Scope<'a> {
    fn empty(function: &'a Function) -> Self {
        let (registers, parameters, result, locals) = Default::default();
        Self {
            function,
            registers,
            parameters,
            result,
            locals,
            frame_end: 0,
            first_label: 0,
            end: None,
            caller: None,
            carry: ZERO,
            stack_top: ZERO,
        }
    }
}

/// Makes one routine: a function, and those that are inlined in it.
struct Lowering<'a> {
    plan: &'a Plan,
    launch: &'a Launch,
    map: &'a AddressMap,
    variant: Variant,
    is_small: &'a [bool],
    wanted: &'a mut Vec<FunctionId>,
    is_entry: bool,
    nodes: Vec<Node>,
    n_virtuals: u32,
    n_labels: u32,
    local_bytes: u32,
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

    fn labels(&mut self, count: u32) -> u32 {
        self.n_labels += count;
        self.n_labels - count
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

    fn steps(&mut self) -> Lowered {
        let function = self.scope.function;
        if let Some(&first) = self
            .scope
            .locals
            .first()
            .filter(|_| self.variant.is_observed && (!self.is_entry || self.scope.end.is_some()))
        {
            self.push(Kind::Renew(first..self.scope.frame_end), &[], &[]);
        }
        if self.variant.follows_flow {
            self.follow(Flow::begin(function))?;
        }
        let mut last_site = None;
        for step in &function.steps {
            let is_user = self.plan[step.site].user_line.is_some();
            let caller = self.scope.caller.filter(|_| !is_user);
            self.origin = Origin { place: Place { site: step.site, caller }, is_user };
            // The steps of a condition repeat the site before them, and no check is to see them.
            let is_followed = last_site.replace(step.site) != Some(step.site) && self.variant.follows_flow;
            if let Some(flow) = is_followed.then(|| Flow::before(function, &step.action)).flatten() {
                self.follow(flow)?;
            }
            self.action(&step.action)?;
            if let (true, Action::Call(call @ Call { callee: Callee::Function(_) | Callee::Pointer(_), .. })) =
                (is_followed, &step.action)
            {
                self.follow(Flow::after(function, call))?;
            }
        }
        self.action(&Action::Return)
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
        let first_label = self.scope.first_label;
        let label = |label: &Label| first_label + label.0;
        match action {
            Action::Label(own) => self.push(Kind::Label(label(own)), &[], &[]),
            Action::Jump { guard: None, target } => self.push(Kind::Jump(label(target)), &[], &[]),
            Action::Jump { guard: Some(guard), target } => {
                let kind = Kind::Branch { target: label(target), is_negated: guard.negated };
                self.push(kind, &[], &self.register(guard.predicate)[..1]);
            }
            Action::Switch { index, targets } => {
                let index = self.read(index, Type::U32)?;
                self.push(Kind::Switch(targets.iter().map(label).collect()), &[], &index);
            }
            Action::Call(call) => self.call(call)?,
            Action::Return => match self.scope.end {
                Some(end) => self.push(Kind::Jump(end), &[], &[]),
                None if self.is_entry => self.push(Kind::Exit, &[], &[]),
                None => self.push(Kind::Return, &[], &self.scope.result.clone()),
            },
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
