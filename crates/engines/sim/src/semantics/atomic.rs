//! What atomics and `mbarrier` operations leave in memory.

use std::sync::Arc;

use lanewise_ptx::op::{AtomicOp, Extreme, Finish, FloatOp, MbarrierOp};
use lanewise_ptx::{Space, Type};

use super::convert::number;
use super::softfloat::Format;
use super::{Formula, float, ones};

/// The new value of an element, from the old one and two operands.
type Apply = dyn Fn(u64, u64, u64) -> u64 + Send + Sync;

#[derive(Clone)]
pub struct Update {
    pub element_bytes: u32,
    pub in_shared: Arc<Apply>,
    pub in_global: Arc<Apply>,
}

impl Update {
    fn new(element_bytes: u32, apply: impl Fn(u64, u64, u64) -> u64 + Send + Sync + 'static) -> Self {
        let apply: Arc<Apply> = Arc::new(move |old, a, b| apply(old, a, b) & ones(8 * element_bytes));
        Self { element_bytes, in_shared: apply.clone(), in_global: apply }
    }
}

fn float_update(operation: AtomicOp, ty: Type, space: Space) -> Option<Arc<Apply>> {
    // Single-precision addition flushes subnormals in global memory, and keeps them in shared memory.
    if (operation, ty) == (AtomicOp::Add, Type::F32) {
        let flushes = space == Space::Global;
        let flush = move |value: f32| if flushes && value.is_subnormal() { 0f32.copysign(value) } else { value };
        return Some(Arc::new(move |old, a, _| {
            let sum = flush(flush(f32::from_bits(old as u32)) + flush(f32::from_bits(a as u32)));
            if sum.is_nan() { 0x7fff_ffff } else { sum.to_bits().into() }
        }));
    }
    // Double-precision addition passes a NaN on untouched in global memory, and quiets it in shared memory.
    if (operation, ty) == (AtomicOp::Add, Type::F64) {
        return Some(Arc::new(move |old, a, _| {
            let (operands, quiet) = if space == Space::Global { ([a, old], 0) } else { ([old, a], float::QUIET_F64) };
            match f64::from_bits(old) + f64::from_bits(a) {
                sum if sum.is_nan() => {
                    operands.into_iter().find(|&bits| Format::F64.is_nan(bits)).unwrap_or(Format::F64.nan()) | quiet
                }
                sum => sum.to_bits(),
            }
        }));
    }
    let op = match operation {
        AtomicOp::Add => FloatOp::Add,
        AtomicOp::Min => FloatOp::Min(Extreme::default()),
        AtomicOp::Max => FloatOp::Max(Extreme::default()),
        _ => return None,
    };
    let formula = float::formula(op, ty, Finish::PLAIN);
    Some(Arc::new(move |old, a, _| formula.apply([old, a, 0, 0])))
}

pub fn atomic(operation: AtomicOp, ty: Type) -> Option<Update> {
    let bytes = Some(ty.bytes()).filter(|&bytes| bytes <= 8)?;
    let value = move |bits| number(ty, super::extend(bits, ty.bits(), ty.is_signed()));
    Some(match operation {
        AtomicOp::Exchange => Update::new(bytes, |_, a, _| a),
        AtomicOp::CompareAndSwap => Update::new(bytes, |old, a, b| if old == a { b } else { old }),
        _ if ty.is_float() => {
            let [in_shared, in_global] = [Space::Shared, Space::Global].map(|space| float_update(operation, ty, space));
            Update { element_bytes: bytes, in_shared: in_shared?, in_global: in_global? }
        }
        AtomicOp::Add => Update::new(bytes, |old, a, _| old.wrapping_add(a)),
        AtomicOp::And => Update::new(bytes, |old, a, _| old & a),
        AtomicOp::Or => Update::new(bytes, |old, a, _| old | a),
        AtomicOp::Xor => Update::new(bytes, |old, a, _| old ^ a),
        AtomicOp::Increment => Update::new(bytes, |old, a, _| if old >= a { 0 } else { old + 1 }),
        AtomicOp::Decrement => Update::new(bytes, |old, a, _| if old == 0 || old > a { a } else { old - 1 }),
        AtomicOp::Min => Update::new(bytes, move |old, a, _| value(old).min(value(a)) as u64),
        AtomicOp::Max => Update::new(bytes, move |old, a, _| value(old).max(value(a)) as u64),
    })
}

/// An `mbarrier` object. Its bits are all zero only where there is none.
#[derive(Clone, Copy)]
struct Mbarrier {
    pending: u64,
    expected: u64,
    transactions: u64,
    phase: u64,
}

const COUNT: u64 = (1 << 20) - 1;

impl Mbarrier {
    fn unpack(bits: u64) -> Self {
        Self {
            pending: bits & COUNT,
            expected: bits >> 20 & COUNT,
            transactions: bits >> 40 & COUNT,
            phase: bits >> 63,
        }
    }

    /// Moves on to the next phase if this one is complete.
    fn settle(mut self) -> u64 {
        if (self.pending | self.transactions) & COUNT == 0 {
            (self.pending, self.phase) = (self.expected, self.phase ^ 1);
        }
        self.pending & COUNT
            | (self.expected & COUNT) << 20
            | (self.transactions & COUNT) << 40
            | 1 << 62
            | self.phase << 63
    }
}

/// The operand is the instruction's count, or 1 where it has none.
pub fn mbarrier_update(operation: MbarrierOp) -> Update {
    match operation {
        MbarrierOp::Init => Update::new(8, |_, count, _| {
            Mbarrier { pending: count, expected: count, transactions: 0, phase: 0 }.settle()
        }),
        MbarrierOp::Invalidate => Update::new(8, |_, _, _| 0),
        MbarrierOp::Wait { .. } => Update::new(8, |old, _, _| old),
        MbarrierOp::Arrive { drops, expects } => Update::new(8, move |old, count, _| {
            let mut barrier = Mbarrier::unpack(old);
            let (arrivals, transactions) = if expects { (1, count) } else { (count, 0) };
            barrier.transactions += transactions;
            barrier.pending = barrier.pending.wrapping_sub(arrivals);
            barrier.expected = barrier.expected.wrapping_sub(if drops { arrivals } else { 0 });
            barrier.settle()
        }),
        MbarrierOp::ExpectBytes | MbarrierOp::CompleteBytes => Update::new(8, move |old, count, _| {
            let barrier = Mbarrier::unpack(old);
            let change = if operation == MbarrierOp::CompleteBytes { count.wrapping_neg() } else { count };
            Mbarrier { transactions: barrier.transactions.wrapping_add(change), ..barrier }.settle()
        }),
    }
}

/// The instruction's result, from the object's old bits and the state or parity that it was given.
pub fn mbarrier_outcome(operation: MbarrierOp) -> Formula {
    let MbarrierOp::Wait { by_parity, .. } = operation else {
        return Formula::new(Type::B64, &[Type::B64; 2], |[old, ..]| old);
    };
    let shift = if by_parity { 0 } else { 63 };
    Formula::new(Type::Pred, &[Type::B64; 2], move |[old, given, ..]| {
        (old == 0 || old >> 63 != given >> shift & 1).into()
    })
}

pub fn pending_count() -> Formula {
    Formula::new(Type::B32, &[Type::B64], |[state, ..]| state & COUNT)
}
