//! Finds the probes that hopeful code can do without. Inner loops then unroll, and the driver hoists their guards.

use lanewise_plan::{Action, Label, Probe, Routine, Work};
use lanewise_ptx::op::{Comparison, FloatOp, IntegerOp, Op, Relation};
use lanewise_ptx::{Instruction, Operand, Register, Type};
use rustc_hash::{FxHashMap, FxHashSet};

/// The loop around one of these still shows life often enough.
const MAX_SHORT_PASSES: i64 = 64;
const MAX_SHORT_ACTIONS: usize = 1024;
/// No counter that stays near this can wrap.
const MAX_COUNTER: i64 = 1 << 20;
const LESS: Relation = Relation { less: true, equal: false, greater: false, unordered: false };

fn computed(action: &Action) -> Option<(Op, &[Operand])> {
    if let Action::Compute(instruction) = action { Some((instruction.op(), &instruction.operands)) } else { None }
}

/// For `counter = start; top: fuel; if (!(counter < bound)) leave;`, with few numbers between the two.
fn counter_of(head: &[&Action]) -> Option<(Register, Label)> {
    let &[
        start,
        &Action::Label(top),
        Action::Probe(Probe::Fuel),
        test,
        negation,
        Action::Jump { guard: Some(guard), .. },
    ] = head
    else {
        return None;
    };
    let (Op::Move(_), &[Operand::Register(counter), Operand::Int(first)]) = computed(start)? else { return None };
    let (Op::Compare(comparison), [is_less, tested, Operand::Int(bound)]) = computed(test)? else { return None };
    let (Op::Integer(IntegerOp::Not, _), [is_done, negated]) = computed(negation)? else { return None };
    let is_plain = matches!(comparison, Comparison { relation: LESS, ty: Type::S32 | Type::U32, joined: None, .. });
    let is_wired =
        *tested == counter.into() && negated == is_less && *is_done == guard.predicate.into() && !guard.negated;
    let is_short = (0..MAX_COUNTER).contains(&first) && (first..=first + MAX_SHORT_PASSES).contains(bound);
    (is_plain && is_wired && is_short).then_some((counter, top))
}

/// Whether the actions up to the jump back to `top` have no other loop, and raise the counter just before that jump.
fn counts_up(body: &[&Action], counter: Register, top: Label) -> Option<()> {
    let is_back = |action: &&Action| matches!(action, &&Action::Jump { guard: None, target } if target == top);
    let end = body.iter().take(MAX_SHORT_ACTIONS).position(is_back)?;
    let (rest, [increase, assignment]) = body[..end].split_last_chunk()?;
    let (Op::Integer(IntegerOp::Add, _), [sum, added, Operand::Int(1..MAX_COUNTER)]) = computed(increase)? else {
        return None;
    };
    let (Op::Move(_), [assigned, moved]) = computed(assignment)? else { return None };
    let is_other_loop = |action: &&Action| matches!(action, Action::Probe(Probe::Fuel) | Action::Call(_));
    let is_plain = !rest.iter().any(|action| is_other_loop(action) || action.writes().contains(&counter));
    (is_plain && [added, assigned] == [&Operand::from(counter); 2] && sum == moved).then_some(())
}

/// Whether the next action hands the result on to its own, which is tested in turn.
fn is_tested_later(result: &Operand, next: &[&Action]) -> bool {
    let [Action::Compute(instruction), Action::Probe(Probe::Nan { .. }), ..] = next else { return false };
    let keeps_it = |instruction: &Instruction| match instruction.op() {
        Op::Float(FloatOp::Add | FloatOp::Sub | FloatOp::Mul | FloatOp::Fma, Type::F32 | Type::F64, finish) => {
            !finish.saturates && !finish.rectifies && !finish.stays_finite
        }
        _ => false,
    };
    keeps_it(instruction) && instruction.sources().contains(result)
}

/// The indices of their tasks. Where a launch has fuel, every pass must count.
pub fn find(routine: &Routine, counts_fuel: bool) -> FxHashSet<usize> {
    let tasks = routine.tasks.iter().enumerate();
    let (indices, actions): (Vec<usize>, Vec<&Action>) = tasks
        .filter_map(|(index, task)| if let Work::Action(action) = &task.work { Some((index, action)) } else { None })
        .unzip();
    let mut n_jumps: FxHashMap<Label, usize> = FxHashMap::default();
    actions.iter().flat_map(|action| action.targets()).for_each(|label| *n_jumps.entry(*label).or_default() += 1);
    let is_short_loop = |at: usize| {
        let (counter, top) = counter_of(actions.get(at.checked_sub(2)?..at + 4)?)?;
        counts_up(&actions[at + 4..], counter, top).filter(|()| n_jumps.get(&top) == Some(&1))
    };
    let is_needless = |&at: &usize| match actions[at] {
        Action::Probe(Probe::Fuel) => !counts_fuel && is_short_loop(at).is_some(),
        Action::Probe(Probe::Nan { result, .. }) => {
            matches!(result.ty, Type::F32 | Type::F64) && is_tested_later(&result.operand, &actions[at + 1..])
        }
        _ => false,
    };
    (0..actions.len()).filter(is_needless).map(|at| indices[at]).collect()
}
