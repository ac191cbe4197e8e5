//! Finds the loops that are sure to end soon.

use lanewise_ptx::op::{IntegerOp, Op};
use lanewise_ptx::{Operand, Register};
use rustc_hash::FxHashMap;

use super::registers::Registers;
use crate::{Action, Label, Probe};

/// A thread that goes this long unwatched, in each pass of a loop around it, still shows life often enough.
const MAX_UNWATCHED_ACTIONS: u64 = 1 << 17;
const MAX_BODY_ACTIONS: usize = 2048;

/// An addition to a counter, and how often it can follow itself.
#[derive(Clone, Copy)]
pub struct Increase {
    counter: Register,
    most_times: u64,
}

impl Increase {
    /// For actions that begin with `sum = counter + step; counter = sum`.
    pub fn of(actions: &[&Action], registers: &Registers) -> Option<Self> {
        let [Action::Compute(addition), Action::Compute(assignment), ..] = actions else { return None };
        let (Op::Integer(IntegerOp::Add, ty), Op::Move(_)) = (addition.op(), assignment.op()) else { return None };
        let ([sum, added, step], &[Operand::Register(counter), ref moved]) =
            (&addition.operands[..], &assignment.operands[..])
        else {
            return None;
        };
        let values = registers.of(added)?;
        let step = registers.number(step, ty)?;
        let distance = values.high - values.low;
        let cannot_wrap = step.low > 0 && distance + step.high < 1 << ty.bits();
        let is_wired = sum == moved && *added == counter.into() && sum != added;
        (is_wired && cannot_wrap).then(|| Self { counter, most_times: (distance / step.low + 1) as u64 })
    }
}

/// The indices of their fuel probes and their jumps back. `increases` is by index too.
pub fn short_loops(actions: &[&Action], increases: &FxHashMap<usize, Increase>) -> Vec<(usize, usize)> {
    let mut jumps: FxHashMap<Label, Vec<usize>> = FxHashMap::default();
    for (index, action) in actions.iter().enumerate() {
        action.targets().iter().for_each(|&target| jumps.entry(target).or_default().push(index));
    }
    let jumps_to = |index: usize| match actions.get(index) {
        Some(Action::Label(label)) => jumps.get(label).map_or(&[][..], Vec::as_slice),
        _ => &[],
    };
    // How many actions each short loop runs in all. Inner ones come later in the code, and so first here.
    let mut lengths: FxHashMap<usize, u64> = FxHashMap::default();
    for fuel in (1..actions.len()).rev().filter(|&index| matches!(actions[index], Action::Probe(Probe::Fuel))) {
        let &[back] = jumps_to(fuel - 1) else { continue };
        let body = fuel + 1..back + 1;
        if body.is_empty()
            || body.len() > MAX_BODY_ACTIONS
            || body.clone().flat_map(jumps_to).any(|from| !body.contains(from))
        {
            continue;
        }
        let is_counter = |increase: &&Increase| {
            body.clone().filter(|&index| actions[index].writes().contains(&increase.counter)).count() == 1
        };
        // Every pass that goes round runs what follows the last label.
        let tail = body.clone().rev().take_while(|&index| !matches!(actions[index], Action::Label(_)));
        let rounds = tail.filter_map(|index| increases.get(&index)).filter(is_counter).map(|found| found.most_times);
        let length_of = |index: usize| match actions[index] {
            Action::Probe(Probe::Fuel) => lengths.get(&index).copied(),
            Action::Call(_) => None,
            _ => Some(1),
        };
        let pass: Option<u64> = body.clone().map(length_of).sum();
        let length = rounds.min().zip(pass).map(|(rounds, pass)| rounds.saturating_add(1).saturating_mul(pass));
        lengths.extend(length.filter(|&length| length <= MAX_UNWATCHED_ACTIONS).map(|length| (fuel, length)));
    }
    lengths.into_keys().map(|fuel| (fuel, jumps_to(fuel - 1)[0])).collect()
}
