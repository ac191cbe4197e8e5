//! Holds a replay to what the captured program's own, optimised kernel wrote. A bug that vanishes under `-G` shows here.

use std::ops::Range;
use std::slice::ChunksExact;

use lanewise_launch::Results;
use lanewise_symbols::{Scalar, Symbols, Type};
use lanewise_trace::{Address, Owner};
use serde::{Deserialize, Serialize};

use crate::subject::Subject;
use crate::subject::arrays::Array;
use crate::values::view::View;
use crate::{Debugger, Error, Recorder};

const MAX_LISTED: usize = 100;
const MAX_PARTS: usize = 1024;
const SAMPLED: usize = 4096;
/// An optimiser fuses a multiply with an add, and atomics come in any order, so floats seldom keep all their bits.
const TOLERANCE: f64 = 1e-4;
const HALF_TOLERANCE: f64 = 1e-2;

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct ResultDifference {
    /// `out[3][7]`
    pub element: String,
    /// Its text in this session, and in the program.
    pub replay: String,
    pub program: String,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct BufferResult {
    pub name: String,
    pub compared: u64,
    /// Elements that differ only in padding, in addresses from `malloc`, or in floats by at most 0.01% of themselves or of the
    /// buffer's median size. For halves that is 1%.
    pub close: u64,
    pub differing: u64,
    /// The first hundred that differ.
    pub differences: Vec<ResultDifference>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct ResultsComparison {
    /// Empty where the program's results were not read.
    pub buffers: Vec<BufferResult>,
    /// The buffers that could not be read after the program's kernel.
    pub not_compared: Vec<String>,
}

/// A number in an element, or any other run of bytes that must be equal. Padding is in none.
struct Part {
    bytes: Range<usize>,
    kind: Kind,
}

#[derive(Clone, Copy)]
enum Kind {
    Float(Scalar),
    Pointer,
    Exact,
}

fn add_parts(symbols: &Symbols, ty: &Type, offset: usize, parts: &mut Vec<Part>) {
    if parts.len() >= MAX_PARTS {
        return;
    }
    let mut add_each = |of: &Type, count: u64| {
        (0..count).for_each(|index| add_parts(symbols, of, offset + (index * of.bytes()) as usize, parts));
    };
    let kind = match ty.plain() {
        Type::Array { of, length } => return add_each(of, length.unwrap_or(0).min(MAX_PARTS as u64)),
        Type::Vector { of, lanes } => return add_each(&(*of).into(), (*lanes).into()),
        Type::Record { id, .. } => {
            let members = symbols.members(*id).iter();
            return members.for_each(|member| add_parts(symbols, &member.ty, offset + member.offset as usize, parts));
        }
        Type::Scalar(scalar) if scalar.is_float() => Kind::Float(*scalar),
        Type::Pointer { .. } => Kind::Pointer,
        _ => Kind::Exact,
    };
    parts.push(Part { bytes: offset..offset + ty.bytes() as usize, kind });
}

/// An element with too many is one part.
fn parts_of(symbols: &Symbols, element: &Type) -> Vec<Part> {
    let mut parts = Vec::new();
    add_parts(symbols, element, 0, &mut parts);
    let whole = 0..element.bytes() as usize;
    let is_sound = (1..MAX_PARTS).contains(&parts.len()) && parts.iter().all(|part| part.bytes.end <= whole.end);
    if is_sound { parts } else { vec![Part { bytes: whole, kind: Kind::Exact }] }
}

fn bits(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte))
}

fn float(scalar: Scalar, bytes: &[u8]) -> f64 {
    match scalar {
        Scalar::F16 => half::f16::from_bits(bits(bytes) as u16).into(),
        Scalar::Bf16 => half::bf16::from_bits(bits(bytes) as u16).into(),
        Scalar::F32 => f32::from_bits(bits(bytes) as u32).into(),
        _ => f64::from_bits(bits(bytes)),
    }
}

/// The median size of a part's floats that are not zero. A sum that cancels has the errors of terms of about this size.
fn usual_size(part: &Part, elements: ChunksExact<u8>) -> f64 {
    let Kind::Float(scalar) = part.kind else { return 0.0 };
    // An odd step does not stay in one column of a matrix.
    let step = (elements.len() / SAMPLED) | 1;
    let sizes = elements.step_by(step).map(|element| float(scalar, &element[part.bytes.clone()]).abs());
    let mut sizes: Vec<f64> = sizes.filter(|size| size.is_normal()).collect();
    sizes.sort_by(f64::total_cmp);
    sizes.get(sizes.len() / 2).copied().unwrap_or(0.0)
}

fn is_close(part: &Part, usual_size: f64, heap: &Range<u64>, elements: [&[u8]; 2]) -> bool {
    let [replay, program] = elements.map(|element| &element[part.bytes.clone()]);
    match part.kind {
        _ if replay == program => true,
        Kind::Float(scalar) => {
            let tolerance = if scalar.bytes() == 2 { HALF_TOLERANCE } else { TOLERANCE };
            let [replay, program] = [replay, program].map(|bytes| float(scalar, bytes));
            let is_near = program.is_finite() && (replay - program).abs() <= tolerance * program.abs().max(usual_size);
            is_near || replay.is_nan() && program.is_nan()
        }
        // Each `malloc` chooses its own addresses.
        Kind::Pointer => heap.contains(&bits(replay)) && bits(program) != 0,
        Kind::Exact => false,
    }
}

fn compare(subject: &Subject, array: &Array, heap: &Range<u64>, replayed: &[u8], written: &[u8]) -> BufferResult {
    let start = Address(array.region.addresses.start);
    let element_bytes = array.element.bytes() as usize;
    // An argument may point into the middle of its allocation, and then the first indices are negative.
    let skipped = array.start.past(start) as usize % element_bytes;
    let first = array.index_of(start + skipped as u64);
    let [replayed_elements, written_elements] =
        [replayed, written].map(|bytes| bytes.get(skipped..).unwrap_or_default().chunks_exact(element_bytes));
    let compared = replayed_elements.len() as u64;
    let mut result =
        BufferResult { name: array.name.clone(), compared, close: 0, differing: 0, differences: Vec::new() };
    if replayed == written {
        return result;
    }
    let parts = parts_of(&subject.symbols, &array.element);
    let usual_sizes: Vec<f64> = parts.iter().map(|part| usual_size(part, written_elements.clone())).collect();
    let pairs = (first..).zip(replayed_elements.zip(written_elements));
    for (index, (replay, program)) in pairs.filter(|(_, (replay, program))| replay != program) {
        if parts.iter().zip(&usual_sizes).all(|(part, &usual_size)| is_close(part, usual_size, heap, [replay, program]))
        {
            result.close += 1;
            continue;
        }
        result.differing += 1;
        if result.differences.len() < MAX_LISTED {
            let text = |bytes| View::Bytes { start: start.0, bytes }.element(subject, array, index as u64).text;
            let element = array.element_name(index);
            result.differences.push(ResultDifference { element, replay: text(replayed), program: text(written) });
        }
    }
    result
}

impl Debugger {
    pub fn compare_results(&self, recorder: &dyn Recorder, results: &Results) -> Result<ResultsComparison, Error> {
        let subject = &self.subject;
        let run = self.recording(recorder, 1)?.run;
        let arrays = subject.arrays(&run.layout);
        let heap = run.layout.region_of(&Owner::Heap).map_or(0..0, |region| region.addresses.clone());
        let mut comparison = ResultsComparison { buffers: Vec::new(), not_compared: Vec::new() };
        for (index, allocation) in (0..).zip(&subject.launch.allocations) {
            let Some(array) = arrays.iter().find(|array| array.region.owner == Owner::Allocation(index)) else {
                continue;
            };
            let replayed = array.region.after.as_deref().unwrap_or(&allocation.bytes);
            let written =
                results.0.get(&allocation.address).map(|changed| changed.as_deref().unwrap_or(&allocation.bytes));
            match written.filter(|written| written.len() == replayed.len()) {
                Some(written) => comparison.buffers.push(compare(subject, array, &heap, replayed, written)),
                None => comparison.not_compared.push(array.name.clone()),
            }
        }
        Ok(comparison)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_float_is_close_by_its_own_size_or_the_buffers_usual_one() {
        let part = Part { bytes: 0..4, kind: Kind::Float(Scalar::F32) };
        let buffer = [0.0, 0.0, 0.0, 9.0, -10.0, f32::MAX, f32::NAN].map(f32::to_le_bytes).concat();
        let usual = usual_size(&part, buffer.chunks_exact(4));
        assert_eq!(usual, 10.0);
        let close = |replay: f32, program: f32| {
            is_close(&part, usual, &(0..0), [&replay.to_le_bytes(), &program.to_le_bytes()])
        };
        assert!(close(0.0, 1e-6) && close(1e6, 1.00005e6) && close(f32::NAN, -f32::NAN));
        assert!(!close(0.0, 0.01) && !close(1e6, 1.001e6) && !close(f32::NAN, 1.0) && !close(f32::MAX, f32::INFINITY));
    }
}
