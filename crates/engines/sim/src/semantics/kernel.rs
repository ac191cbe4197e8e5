//! Turns a function of one lane into a function of a warp's rows.

use std::sync::Arc;

use lanewise_checks::{WARP, each_lane};
use lanewise_ptx::Type;

use super::{Question, extend, ones};
use crate::rows::{Registers, Row, RowId, join, split};

/// The rows that a kernel writes, and then those that it reads.
pub type KernelRows = [RowId; 10];

type Run = dyn Fn(&KernelRows, &mut Registers) + Send + Sync;

/// What the optimiser may know of a kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Opaque,
    /// The opposite of a predicate.
    Not,
    /// The high word of a word's sign extension.
    SignOf,
    Add64,
    ShiftLeft64,
    /// Of an unsigned value.
    ShiftRight64,
    Multiply64,
    And32,
    And64,
    /// It gives the answer to a question about its operands, which may be asked the other way round.
    Compare {
        question: Question,
        is_negated: bool,
        swaps: bool,
    },
}

#[derive(Clone)]
pub struct Kernel {
    /// Boxed, so that a call need not work out where in the `Arc` it lies.
    pub run: Arc<Box<Run>>,
    pub shape: Shape,
}

impl Kernel {
    pub fn shaped(self, shape: Shape) -> Self {
        Self { shape, ..self }
    }

    /// Runs it on constants.
    pub fn evaluate(&self, ins: &[u32], n_outs: usize) -> Vec<u32> {
        let rows = std::iter::repeat_n(&0, n_outs).chain(ins).map(|&word| Row::splat(word)).collect();
        let mut registers = Registers { rows, ..Registers::default() };
        registers.select(0, 1, 1);
        (self.run)(&std::array::from_fn(|index| RowId::fixed(index as u32)), &mut registers);
        registers.rows[..n_outs].iter().map(|row| row[0]).collect()
    }
}

/// Computes every lane at once, active or not, so `lane` must never panic. It is compiled once for each kind of
/// processor, and the closure takes on the instruction set of the copy that makes it.
#[multiversion::multiversion(targets(
    "x86_64+avx512f+avx512bw+avx512dq+avx512vl+avx2+fma+bmi1+bmi2+lzcnt+popcnt",
    "x86_64+avx2+fma+bmi1+bmi2+lzcnt+popcnt"
))]
pub fn vector<const INS: usize, const OUTS: usize, F>(lane: F) -> Kernel
where
    F: Fn([u32; INS]) -> [u32; OUTS] + Send + Sync + 'static,
{
    let run = move |rows: &KernelRows, registers: &mut Registers| {
        let mut ins = [&Row::ZERO; INS];
        for index in 0..INS {
            ins[index] = registers.get(rows[OUTS + index]);
        }
        let mut outs = [Row::ZERO; OUTS];
        for at in 0..WARP {
            let mut words = [0; INS];
            for index in 0..INS {
                words[index] = ins[index].0[at];
            }
            let results = lane(words);
            for index in 0..OUTS {
                outs[index].0[at] = results[index];
            }
        }
        for index in 0..OUTS {
            registers.set(rows[index], &outs[index]);
        }
    };
    Kernel { run: Arc::new(Box::new(run)), shape: Shape::Opaque }
}

/// A function of up to four operands, each extended to 64 bits as its type says.
pub struct Formula {
    pub sources: Vec<Type>,
    pub result: Type,
    lane: Box<dyn Fn([u64; 4]) -> u64 + Send + Sync>,
}

impl Formula {
    pub fn new(result: Type, sources: &[Type], lane: impl Fn([u64; 4]) -> u64 + Send + Sync + 'static) -> Self {
        Self { sources: sources.to_vec(), result, lane: Box::new(lane) }
    }

    pub fn apply(&self, mut operands: [u64; 4]) -> u64 {
        for (operand, ty) in operands.iter_mut().zip(&self.sources) {
            *operand = extend(*operand, ty.bits(), ty.is_signed());
        }
        (self.lane)(operands) & ones(self.result.bits())
    }

    /// Visits only the active lanes.
    pub fn into_kernel(self) -> Kernel {
        let is_wide = |ty: &Type| ty.bits() > 32;
        let layout: Vec<_> = self.sources.iter().map(|ty| (is_wide(ty), ty.bits(), ty.is_signed())).collect();
        let n_outs = 1 + usize::from(is_wide(&self.result));
        let result_mask = ones(self.result.bits());
        let run = move |rows: &KernelRows, registers: &mut Registers| {
            let mut operands = [[0; 4]; WARP];
            let mut next = n_outs;
            for (index, &(is_wide, bits, is_signed)) in layout.iter().enumerate() {
                let low = registers.get(rows[next]);
                let high = if is_wide { registers.get(rows[next + 1]) } else { &Row::ZERO };
                next += 1 + usize::from(is_wide);
                for (lane, own) in operands.iter_mut().enumerate() {
                    own[index] = extend(join(low[lane], high[lane]), bits, is_signed);
                }
            }
            let mut outs = [Row::ZERO; 2];
            for lane in each_lane(registers.lanes) {
                [outs[0][lane], outs[1][lane]] = split((self.lane)(operands[lane]) & result_mask);
            }
            rows.iter().zip(&outs).take(n_outs).for_each(|(&id, row)| registers.set(id, row));
        };
        Kernel { run: Arc::new(Box::new(run)), shape: Shape::Opaque }
    }
}
