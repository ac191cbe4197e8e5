//! Instructions whose results depend on other lanes.

use std::sync::Arc;

use lanewise_checks::{Lanes, each_lane, first_lane};
use lanewise_ptx::{Instruction, Type};

use super::{choose, tensor};
use crate::rows::{Row, lanes_where};

/// Fills the result rows from the operand rows. Only the lanes that are present have operands, or keep results.
type Run = dyn Fn(&[Row], Lanes, &mut [Row]) + Send + Sync;

#[derive(Clone)]
pub struct Collective {
    /// The same for instructions that can meet one another.
    pub kind: u64,
    /// How each operand but the mask is read. A vector's elements all have its type.
    pub sources: Vec<Type>,
    pub result: Type,
    pub result_rows: usize,
    /// Its third result row is the lane that each lane read from.
    pub is_shuffle: bool,
    pub run: Arc<Run>,
}

impl Collective {
    pub fn new(
        instruction: &Instruction,
        sources: &[Type],
        result_rows: usize,
        run: impl Fn(&[Row], Lanes, &mut [Row]) + Send + Sync + 'static,
    ) -> Self {
        let kind = lanewise_checks::Exchange::kind_of(instruction);
        let is_shuffle = instruction.opcode == "shfl";
        Self { kind, sources: sources.to_vec(), result: Type::B32, result_rows, is_shuffle, run: Arc::new(run) }
    }

    /// Waits for the warp, and exchanges nothing.
    pub fn meeting(instruction: &Instruction) -> Self {
        Self::new(instruction, &[], 0, |_, _, _| {})
    }
}

/// What `bar.red` makes of its predicates.
#[derive(Clone, Copy, Debug)]
pub enum Reduction {
    Count,
    All,
    Any,
}

impl Reduction {
    pub fn of(instruction: &Instruction) -> Option<Self> {
        choose(instruction, &[("popc", Self::Count), ("and", Self::All), ("or", Self::Any)])
    }

    pub fn result(self, n_true: u32, n_threads: u32) -> u32 {
        match self {
            Self::Count => n_true,
            Self::All => (n_true == n_threads).into(),
            Self::Any => (n_true != 0).into(),
        }
    }
}

/// A lane that reads from one that is not present gets zero.
fn shuffle(instruction: &Instruction) -> Option<Collective> {
    let mode = lanewise_checks::Shuffle::of(instruction)?;
    Some(Collective::new(instruction, &[Type::B32; 3], 3, move |ins, present, outs| {
        let ([values, b, c], [results, in_range, sources]) = (ins, outs) else { return };
        for lane in each_lane(present) {
            let source = mode.source(lane, b[lane], c[lane]);
            let from = source.unwrap_or(lane);
            results[lane] = if present >> from & 1 == 1 { values[from] } else { 0 };
            (in_range[lane], sources[lane]) = (source.is_some().into(), from as u32);
        }
    }))
}

fn vote(instruction: &Instruction) -> Option<Collective> {
    type Tally = fn(Lanes, Lanes) -> u32;
    let tallies: [(&str, Tally); 4] = [
        ("ballot", |votes, _| votes),
        ("any", |votes, _| (votes != 0).into()),
        ("all", |votes, present| (votes == present).into()),
        ("uni", |votes, present| (votes == 0 || votes == present).into()),
    ];
    let tally = choose(instruction, &tallies)?;
    Some(Collective::new(instruction, &[Type::Pred], 1, move |ins, present, outs| {
        outs[0] = Row::splat(tally(ins[0].nonzero() & present, present));
    }))
}

fn matching(instruction: &Instruction) -> Option<Collective> {
    let wants_all = instruction.has("all");
    Some(Collective::new(instruction, &[instruction.ty()?], 2, move |ins, present, outs| {
        for lane in each_lane(present) {
            let same = ins.iter().fold(present, |same, row| same & lanes_where(|other| row[other] == row[lane]));
            outs[0][lane] = if wants_all && same != present { 0 } else { same };
            outs[1][lane] = (same == present).into();
        }
    }))
}

fn reduction(instruction: &Instruction) -> Option<Collective> {
    let ty = instruction.ty().filter(|ty| !ty.is_float())?;
    let combine = super::atomic(instruction)?.in_shared;
    Some(Collective::new(instruction, &[ty], 1, move |ins, present, outs| {
        let total = each_lane(present).map(|lane| u64::from(ins[0][lane])).reduce(|total, own| combine(total, own, 0));
        outs[0] = Row::splat(total.unwrap_or(0) as u32);
    }))
}

pub fn collective(instruction: &Instruction) -> Option<Collective> {
    match instruction.opcode.as_str() {
        "bar" | "barrier" => Some(Collective::meeting(instruction)),
        "shfl" => shuffle(instruction),
        "vote" => vote(instruction),
        "match" => matching(instruction),
        "redux" => reduction(instruction),
        "mma" | "wmma" => tensor::product(instruction),
        "movmatrix" => Some(tensor::transpose(instruction)),
        "elect" => Some(Collective::new(instruction, &[], 2, |_, present, outs| {
            outs[0] = Row::splat(first_lane(present) as u32);
            outs[1] = Row::from_fn(|lane| (lane == first_lane(present)).into());
        })),
        _ => None,
    }
}
