//! What instructions compute. Nothing here knows of memory, control flow or other warps.

mod atomic;
mod branch;
mod collective;
mod compare;
mod convert;
mod float;
mod group_tensor;
mod integer;
mod kernel;
mod narrow;
pub mod simd;
mod softfloat;
mod tensor;

use lanewise_ptx::op::Op;

pub use atomic::{Update, atomic, mbarrier_outcome, mbarrier_update, pending_count};
pub use branch::Question;
pub use collective::{Collective, collective};
pub use float::is_nan;
pub use group_tensor::product as group_product;
pub use integer::carrying;
pub use kernel::{Formula, Kernel, KernelRows, Shape};
pub use lanewise_ptx::op::Layout;

/// The meaning of an instruction with one result, lane by lane. [`simd::find`] has faster forms of the common ones.
pub fn formula(op: Op) -> Option<Formula> {
    Some(match op {
        Op::Integer(op, ty) => integer::formula(op, ty)?,
        Op::IntegerPairs(op, half) => integer::paired(op, half)?,
        Op::Video(video) => integer::video(video),
        Op::Float(op, ty, finish) => float::formula(op, ty, finish),
        Op::Compare(comparison) => compare::comparison(comparison),
        Op::Select(ty) => compare::selection(ty),
        Op::SelectBySign { ty, tested, flushes } => compare::selection_by_sign(ty, tested, flushes),
        Op::Classify(class, ty) => compare::classification(class, ty),
        Op::Convert { to, from, finish, is_integral } => convert::formula(to, from, finish, is_integral),
        Op::Pack { bits, is_signed } => convert::packing(bits, is_signed),
        Op::ToFloat8(to, from, finish) => convert::to_float8(to, from, finish),
        Op::FromFloat8(from, to, finish) => convert::from_float8(to, from, finish),
        _ => return None,
    })
}

/// A word with its lowest `bits` set, for 1 to 64.
pub fn ones(bits: u32) -> u64 {
    u64::MAX >> (64 - bits)
}

/// Extends the lowest `bits` of a value to 64.
#[inline(always)]
fn extend(value: u64, bits: u32, is_signed: bool) -> u64 {
    let spare = 64 - bits;
    if is_signed { ((value << spare) as i64 >> spare) as u64 } else { value << spare >> spare }
}
