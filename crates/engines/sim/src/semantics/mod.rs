//! What instructions compute. Nothing here knows of memory, control flow or other warps.

mod atomic;
mod collective;
mod compare;
mod convert;
mod float;
mod fragment;
mod integer;
mod kernel;
mod narrow;
pub mod simd;
mod softfloat;
mod tensor;

use lanewise_ptx::{Instruction, Type};

pub use atomic::{Update, atomic, mbarrier_outcome, mbarrier_update};
pub use collective::{Collective, Reduction, collective};
pub use float::is_nan;
pub use fragment::Fragment;
pub use integer::carrying;
pub use kernel::{Formula, Kernel, KernelRows, Shape};

/// The meaning of an instruction with one result, lane by lane. [`simd::find`] has faster forms of the common ones.
pub fn formula(instruction: &Instruction) -> Option<Formula> {
    match instruction.opcode.as_str() {
        "cvt" => convert::formula(instruction),
        "set" | "setp" | "selp" | "slct" | "testp" => compare::formula(instruction),
        _ if instruction.ty().is_some_and(Type::is_float) => float::formula(instruction),
        _ => integer::formula(instruction),
    }
}

/// The first of the modifiers that `choices` has a value for.
fn choose<T: Copy>(instruction: &Instruction, choices: &[(&str, T)]) -> Option<T> {
    let choice = |modifier: &String| choices.iter().find(|(name, _)| name == modifier).map(|&(_, value)| value);
    instruction.modifiers.iter().find_map(choice)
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
