//! Instructions whose results depend on other lanes.

use std::sync::Arc;

use lanewise_checks::{ExchangeKind, Lanes, each_lane, first_lane};
use lanewise_ptx::op::{AtomicOp, Matrix, Op, Shuffle, Vote, WarpOp};
use lanewise_ptx::{Instruction, Type};

use super::tensor;
use crate::rows::{Row, lanes_where};

/// Fills the result rows from the operand rows. Only the lanes that are present have operands, or keep results.
type Run = dyn Fn(&[Row], Lanes, &mut [Row]) + Send + Sync;

#[derive(Clone)]
pub struct Collective {
    pub kind: ExchangeKind,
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
        let kind = ExchangeKind::of(instruction);
        let is_shuffle = matches!(instruction.op(), Op::Warp(WarpOp::Shuffle(_)));
        Self { kind, sources: sources.to_vec(), result: Type::B32, result_rows, is_shuffle, run: Arc::new(run) }
    }

    /// Waits for the warp, and exchanges nothing.
    pub fn meeting(instruction: &Instruction) -> Self {
        Self::new(instruction, &[], 0, |_, _, _| {})
    }
}

/// A lane that reads from one that is not present gets zero.
fn shuffle(instruction: &Instruction, mode: Shuffle) -> Collective {
    Collective::new(instruction, &[Type::B32; 3], 3, move |ins, present, outs| {
        let ([values, b, c], [results, in_range, sources]) = (ins, outs) else { return };
        for lane in each_lane(present) {
            let source = mode.source(lane, b[lane], c[lane]);
            let from = source.unwrap_or(lane);
            results[lane] = if present >> from & 1 == 1 { values[from] } else { 0 };
            (in_range[lane], sources[lane]) = (source.is_some().into(), from as u32);
        }
    })
}

fn vote(instruction: &Instruction, mode: Vote) -> Collective {
    Collective::new(instruction, &[Type::Pred], 1, move |ins, present, outs| {
        let votes = ins[0].nonzero() & present;
        outs[0] = Row::splat(match mode {
            Vote::Ballot => votes,
            Vote::Any => (votes != 0).into(),
            Vote::All => (votes == present).into(),
            Vote::Uniform => (votes == 0 || votes == present).into(),
        });
    })
}

fn matching(instruction: &Instruction, wants_all: bool, ty: Type) -> Collective {
    Collective::new(instruction, &[ty], 2, move |ins, present, outs| {
        for lane in each_lane(present) {
            let same = ins.iter().fold(present, |same, row| same & lanes_where(|other| row[other] == row[lane]));
            outs[0][lane] = if wants_all && same != present { 0 } else { same };
            outs[1][lane] = (same == present).into();
        }
    })
}

fn reduction(instruction: &Instruction, op: AtomicOp, ty: Type) -> Option<Collective> {
    let combine = super::atomic(op, ty).filter(|_| !ty.is_float())?.in_shared;
    Some(Collective::new(instruction, &[ty], 1, move |ins, present, outs| {
        let total =
            each_lane(present).map(|lane| u64::from(ins[0][lane])).reduce(|total, value| combine(total, value, 0));
        outs[0] = Row::splat(total.unwrap_or(0) as u32);
    }))
}

pub fn collective(instruction: &Instruction) -> Option<Collective> {
    Some(match instruction.op() {
        Op::Warp(WarpOp::Sync) => Collective::meeting(instruction),
        Op::Warp(WarpOp::Shuffle(mode)) => shuffle(instruction, mode),
        Op::Warp(WarpOp::Vote(mode)) => vote(instruction, mode),
        Op::Warp(WarpOp::Match { wants_all, ty }) => matching(instruction, wants_all, ty),
        Op::Warp(WarpOp::Reduce(op, ty)) => reduction(instruction, op, ty)?,
        Op::Warp(WarpOp::Elect) => Collective::new(instruction, &[], 2, |_, present, outs| {
            outs[0] = Row::splat(first_lane(present) as u32);
            outs[1] = Row::from_fn(|lane| (lane == first_lane(present)).into());
        }),
        Op::Matrix(Matrix::Product(product)) => tensor::product(instruction, product)?,
        Op::Matrix(Matrix::Transpose) => tensor::transpose(instruction),
        _ => return None,
    })
}
