//! Lowers calls. Arguments and results travel as the words of their parameters' bytes.

use lanewise_launch::Argument;
use lanewise_plan::{Action, Call, Callee, FunctionId, Passed, Plan};
use lanewise_ptx::op::{Op, StackOp};
use lanewise_ptx::{Type, Variable};
use smallvec::smallvec;

use super::operand::constant;
use super::{Lowered, Lowering, Scope, ZERO, rows_of};
use crate::code::{External, Kind, Word, Words};
use crate::memory::MAX_LOCAL_BYTES;

/// Inlining lets constants fold through the toolchain's many small wrappers, and shows which results go unused.
const SMALL_STEPS: usize = 400;
const MAX_INLINED_NODES: usize = 60_000;
/// Each call that uses `alloca` has this much for it, which is 16 times a GPU thread's default stack.
const ALLOCA_BYTES: u64 = 16 << 10;
const MAX_PARAMETER_BYTES: u64 = 1 << 16;

/// For each function, whether it is called from only one place, or is small with all that it calls.
pub fn worth_inlining(plan: &Plan) -> Vec<bool> {
    let callees = |index: usize| {
        plan.functions[index].steps.iter().filter_map(|step| match step.action {
            Action::Call(Call { callee: Callee::Function(id), .. }) => Some(id.index()),
            _ => None,
        })
    };
    let own_size = |index: usize| {
        plan.functions[index]
            .steps
            .iter()
            .filter(|step| !matches!(step.action, Action::Probe(_) | Action::Label(_)))
            .count()
    };
    let calls: Vec<Vec<usize>> = (0..plan.functions.len()).map(|index| callees(index).collect()).collect();
    let own_sizes: Vec<usize> = (0..calls.len()).map(own_size).collect();
    // Each round counts one more level of callees.
    let sizes = (0..8).fold(own_sizes.clone(), |sizes, _| {
        let whole = |(own, callees): (&usize, &Vec<usize>)| own + callees.iter().map(|&id| sizes[id]).sum::<usize>();
        own_sizes.iter().zip(&calls).map(|function| whole(function).min(SMALL_STEPS)).collect()
    });
    let mut n_callers = vec![0; calls.len()];
    calls.iter().flatten().for_each(|&id| n_callers[id] += 1);
    let is_worth = |index: usize| n_callers[index] == 1 || sizes[index] < SMALL_STEPS;
    plan.functions.iter().enumerate().map(|(index, function)| !function.is_recursive && is_worth(index)).collect()
}

fn words_in(variable: &Variable) -> Lowered<usize> {
    match variable.bytes() {
        bytes @ ..=MAX_PARAMETER_BYTES => Ok(bytes.div_ceil(4) as usize),
        bytes => Err(format!("a parameter of {bytes} bytes")),
    }
}

impl<'a> Lowering<'a> {
    pub(super) fn routine(&mut self, id: FunctionId) -> Lowered {
        let function = &self.plan[id];
        self.origin.place.site = function.steps.first().map(|step| step.site).unwrap_or_default();
        let parameters = if self.is_entry {
            (0..).zip(&self.launch.arguments).map(|(index, argument)| self.argument(index, argument)).collect()
        } else {
            function.parameters.iter().map(|own| Ok(self.fresh(words_in(own)?))).collect::<Lowered<Vec<_>>>()?
        };
        let received: Words = parameters.iter().flatten().copied().filter(|_| !self.is_entry).collect();
        self.push(Kind::Begin, &received, &[]);
        self.scope = self.scope_of(id, parameters, None)?;
        self.steps()
    }

    fn argument(&self, index: u32, argument: &Argument) -> Words {
        let word = |bytes: &[u8]| Word::Constant(bytes.iter().rev().fold(0, |word, &byte| word << 8 | u32::from(byte)));
        match argument {
            Argument::Bytes(bytes) => bytes.chunks(4).map(word).collect(),
            Argument::Local { .. } => constant(self.map.local_argument(index).map_or(0, |target| target.at.into())),
        }
    }

    /// The function's locals follow those of the present scope.
    fn scope_of(&mut self, id: FunctionId, parameters: Vec<Words>, end: Option<u32>) -> Lowered<Scope<'a>> {
        let function = &self.plan[id];
        let mut scope = Scope { parameters, end, carry: self.fresh(1)[0], ..Scope::empty(function) };
        scope.first_label = self.labels(function.n_labels);
        for &ty in &function.registers {
            scope.registers.push(self.n_virtuals);
            self.fresh(rows_of(ty));
        }
        let mut frame_end = u64::from(self.scope.frame_end);
        for local in &function.locals {
            let start = frame_end.next_multiple_of(local.align.max(1).into());
            frame_end = start.saturating_add(local.bytes());
            if frame_end > MAX_LOCAL_BYTES.into() {
                return Err(format!("more than {} KiB of local memory in a thread", MAX_LOCAL_BYTES >> 10));
            }
            scope.locals.push(start as u32);
        }
        if function
            .steps
            .iter()
            .any(|step| matches!(&step.action, Action::Compute(step) if step.op() == Op::Stack(StackOp::Allocate)))
        {
            scope.locals.push(frame_end as u32);
            scope.stack_top = self.frame_address(frame_end as i64)[0];
            frame_end += ALLOCA_BYTES;
        }
        scope.frame_end = (frame_end as u32).next_multiple_of(self.map.frame_alignment);
        self.local_bytes = self.local_bytes.max(scope.frame_end);
        scope.result = self.fresh(function.result.as_ref().map_or(Ok(0), words_in)?);
        self.copy(&scope.result, &vec![ZERO; scope.result.len()]);
        Ok(scope)
    }

    fn passed(&mut self, passed: &Passed) -> Lowered<Words> {
        let mut words = smallvec![ZERO; words_in(&passed.declaration)?];
        for part in &passed.parts {
            let value = self.read(&part.operand, part.ty)?;
            self.deposit(&mut words, part.offset, part.ty, &value)?;
        }
        Ok(words)
    }

    fn inline(&mut self, id: FunctionId, mut arguments: Vec<Words>) -> Lowered<Words> {
        let (origin, end) = (self.origin, self.labels(1));
        arguments.resize(self.plan[id].parameters.len(), Words::new());
        let mut inner = self.scope_of(id, arguments, Some(end))?;
        inner.caller = if origin.is_user { Some(origin.place.site) } else { origin.place.caller };
        let outer = std::mem::replace(&mut self.scope, inner);
        self.steps()?;
        self.origin = origin;
        self.push(Kind::Label(end), &[], &[]);
        Ok(std::mem::replace(&mut self.scope, outer).result)
    }

    fn external(name: &str, arguments: &[Words]) -> Lowered<External> {
        let sizes: Vec<usize> = arguments.iter().map(Words::len).collect();
        Ok(match (name, sizes.as_slice()) {
            ("vprintf" | "printf", [2, 2]) => External::Print,
            ("__assertfail", [2, ..]) => External::AssertFail,
            ("malloc", [2]) => External::Malloc,
            ("free", [2]) => External::Free,
            _ => match lanewise_builtins::find(name) {
                Some(builtin) => External::Builtin(Box::new(builtin), sizes),
                None => return Err(format!("the external function `{name}`")),
            },
        })
    }

    pub(super) fn call(&mut self, call: &Call) -> Lowered {
        let arguments = call.arguments.iter().map(|passed| self.passed(passed)).collect::<Lowered<Vec<_>>>()?;
        let n_outs = call.result.as_ref().map_or(Ok(0), |result| words_in(&result.declaration))?;
        let (mut ins, frame_end): (Words, _) = (arguments.iter().flatten().copied().collect(), self.scope.frame_end);
        let result = match &call.callee {
            &Callee::Function(id)
                if self.is_small[id.index()] && !self.variant.follows_flow && self.nodes.len() < MAX_INLINED_NODES =>
            {
                self.inline(id, arguments)?
            }
            &Callee::Function(id) => {
                self.wanted.push(id);
                self.produce(Kind::Call { callee: Some(id), frame_end }, n_outs, &ins)
            }
            &Callee::Pointer(register) => {
                ins.insert_from_slice(0, &self.read(&register.into(), Type::U64)?);
                self.produce(Kind::Call { callee: None, frame_end }, n_outs, &ins)
            }
            Callee::External(name) => self.produce(Kind::External(Self::external(name, &arguments)?), n_outs, &ins),
        };
        for part in call.result.iter().flat_map(|passed| &passed.parts) {
            let value = self.withdraw(&result, part.offset, part.ty)?;
            self.write(&part.operand, part.ty, &value)?;
        }
        Ok(())
    }
}
