//! Holds a replay to what the captured program's own, optimised kernel wrote. A bug that vanishes under `-G` shows here.

use lanewise_launch::Results;
use lanewise_symbols::Scalar;
use lanewise_trace::Owner;
use serde::{Deserialize, Serialize};

use super::memory::{View, values_match};
use crate::arrays::Array;
use crate::subject::Subject;
use crate::{Debugger, Error, Recorder};

const MAX_LISTED: usize = 100;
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
    /// Elements whose floats differ by at most 0.01%, or 1% for halves.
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

/// `None` for a type that needs the general way, which is far slower.
fn are_close_scalars(scalar: Option<Scalar>, replay: &[u8], program: &[u8]) -> Option<bool> {
    let number = |bytes: &[u8]| match scalar? {
        Scalar::F32 => Some(f32::from_le_bytes(*bytes.first_chunk()?).into()),
        Scalar::F64 => Some(f64::from_le_bytes(*bytes.first_chunk()?)),
        _ => None,
    };
    if !scalar?.is_float() {
        return Some(false);
    }
    let (replay, program): (f64, f64) = number(replay).zip(number(program))?;
    let is_near = program.is_finite() && (replay - program).abs() <= TOLERANCE * program.abs();
    Some(is_near || replay.is_nan() && program.is_nan())
}

fn compare(subject: &Subject, array: &Array, replayed: &[u8], written: &[u8]) -> BufferResult {
    let start = array.region.addresses.start;
    let element_bytes = array.element.bytes() as usize;
    // An argument may point into the middle of its allocation, and then the first indices are negative.
    let skipped = (array.start - start) as usize % element_bytes;
    let first = array.index_of(start + skipped as u64);
    let [replayed_elements, written_elements] =
        [replayed, written].map(|bytes| bytes.get(skipped..).unwrap_or_default().chunks_exact(element_bytes));
    let compared = replayed_elements.len() as u64;
    let mut result =
        BufferResult { name: array.name.clone(), compared, close: 0, differing: 0, differences: Vec::new() };
    if replayed == written {
        return result;
    }
    let scalar = array.element.scalar();
    let tolerance = if scalar.is_some_and(|scalar| scalar.bytes() == 2) { HALF_TOLERANCE } else { TOLERANCE };
    let shown = |index: i64| {
        [replayed, written].map(|bytes| View::Bytes { start, bytes }.element(subject, array, index as u64))
    };
    let pairs = (first..).zip(replayed_elements.zip(written_elements));
    for (index, (replay, program)) in pairs.filter(|(_, (replay, program))| replay != program) {
        let is_close = are_close_scalars(scalar, replay, program).unwrap_or_else(|| {
            let [replay, program] = shown(index);
            values_match(&replay.value, &program.value, 0.0, tolerance)
        });
        result.close += u64::from(is_close);
        result.differing += u64::from(!is_close);
        if !is_close && result.differences.len() < MAX_LISTED {
            let [replay, program] = shown(index).map(|shown| shown.text);
            result.differences.push(ResultDifference { element: array.element_name(index), replay, program });
        }
    }
    result
}

impl Debugger {
    pub fn compare_results(&self, recorder: &dyn Recorder, results: &Results) -> Result<ResultsComparison, Error> {
        let subject = &self.subject;
        let run = self.recording(recorder, 1)?.run;
        let arrays = subject.arrays(&run.layout);
        let mut comparison = ResultsComparison { buffers: Vec::new(), not_compared: Vec::new() };
        for (index, allocation) in (0..).zip(&subject.launch.allocations) {
            let Some(array) = arrays.iter().find(|array| array.region.owner == Owner::Allocation(index)) else {
                continue;
            };
            let replayed = array.region.after.as_deref().unwrap_or(&allocation.bytes);
            let written =
                results.0.get(&allocation.address).map(|changed| changed.as_deref().unwrap_or(&allocation.bytes));
            match written.filter(|written| written.len() == replayed.len()) {
                Some(written) => comparison.buffers.push(compare(subject, array, replayed, written)),
                None => comparison.not_compared.push(array.name.clone()),
            }
        }
        Ok(comparison)
    }
}
