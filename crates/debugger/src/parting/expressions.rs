//! Compares expressions in two threads of one program, after each statement that both run.

use lanewise_expr::{Missing, Shown, Value};
use rustc_hash::FxHashMap;

use super::{Pair, Valued};
use crate::Error;
use crate::block::Point;
use crate::values::evaluator::Evaluator;

/// Of one expression's value.
const MAX_SCALARS: usize = 1 << 16;

/// The path to the first member or element in which two values differ. Empty where they are numbers.
fn first_unequal_part(ours: &Value, theirs: &Value) -> String {
    let parts: Vec<(String, &Value, &Value)> = match (ours, theirs) {
        (Value::List(ours), Value::List(theirs)) => (0..)
            .zip(ours.iter().zip(theirs))
            .map(|(index, (ours, theirs))| (format!("[{index}]"), ours, theirs))
            .collect(),
        (Value::Record(ours), Value::Record(theirs)) => {
            ours.iter().zip(theirs).map(|((name, ours), (_, theirs))| (format!(".{name}"), ours, theirs)).collect()
        }
        _ => Vec::new(),
    };
    let unequal = parts.into_iter().find(|(_, ours, theirs)| ours != theirs);
    unequal.map_or(String::new(), |(step, ours, theirs)| step + &first_unequal_part(ours, theirs))
}

/// The trace cannot tell what it holds, so it is no evidence either way.
fn is_unknown(shown: &Shown) -> bool {
    let reasons =
        [Missing::NotRecorded, Missing::Removed, Missing::OtherBlock, Missing::Unordered, Missing::StillCopying];
    shown.value.is_missing() && reasons.into_iter().any(|reason| *shown == reason.into())
}

/// The first statement after which an expression differs, and the expressions that could not be compared everywhere.
pub fn first_unequal(pair: &Pair, texts: &[String]) -> Result<(Option<[Valued; 2]>, Vec<String>), Error> {
    let mut evaluators = pair.blocks.map(|block| Evaluator::new(block, texts));
    let block = pair.blocks[0];
    let thread = pair.threads[0];
    let mut has_value = vec![false; texts.len()];
    let mut has_gaps = vec![false; texts.len()];
    // For each frame, the leg of the statement that it is in.
    let mut statements = FxHashMap::default();
    let mut found = None;
    'legs: for leg in (1..pair.legs.len().saturating_sub(1)).filter(|_| !texts.is_empty()) {
        let frame_at = |position| Some((block.activation(thread, position), block.stop_at(thread, position)?.frame));
        let start = pair.legs[leg][0];
        let end = pair.legs[leg + 1][0];
        let is_new_frame = statements.insert(frame_at(start), leg).is_none();
        let returns_to = frame_at(end).filter(|&next| Some(next) != frame_at(start));
        // Each is a statement's leg, and the leg before which to look: a callee's parameters, this statement's own
        // work, and the rest of the statement that made the call.
        let looks = [
            is_new_frame.then_some((leg, leg)),
            Some((leg, leg + 1))
                .filter(|_| block.activation(thread, end.back(1)).entry >= block.activation(thread, start).entry),
            returns_to.and_then(|frame| Some((*statements.get(&Some(frame))?, leg + 1))),
        ];
        for (statement, before) in looks.into_iter().flatten() {
            let point = |side: usize| match before == statement {
                true => Point::start_of(pair.legs[before][side]),
                false => Point::end_of(pair.legs[before][side].back(1)),
            };
            let row = |evaluator: &mut Evaluator, side: usize| {
                evaluator.row_later(pair.threads[side], pair.legs[statement][side], point(side), MAX_SCALARS)
            };
            let [ours, theirs] = [0, 1].map(|side| row(&mut evaluators[side], side));
            for (index, (ours, theirs)) in ours.into_iter().zip(theirs).enumerate() {
                let is_in_doubt = [&ours, &theirs].iter().any(|cell| cell.is_unordered || is_unknown(&cell.shown));
                has_value[index] |= !ours.shown.value.is_missing();
                has_gaps[index] |= is_in_doubt || ours.is_cut;
                if is_in_doubt || ours.shown.value == theirs.shown.value {
                    continue;
                }
                let part = [texts[index].clone() + &first_unequal_part(&ours.shown.value, &theirs.shown.value)];
                let wholes = [ours.shown, theirs.shown];
                found = Some([0, 1].map(|side| {
                    let shown = row(&mut Evaluator::new(pair.blocks[side], &part), side).remove(0).shown;
                    // Some parts have no expression of their own.
                    let assigned = match shown.value.is_missing() {
                        true => (texts[index].clone(), wholes[side].clone()),
                        false => (part[0].clone(), shown),
                    };
                    Valued { point: Point::end_of(pair.legs[statement][side]), assigned: Some(assigned), is_new: true }
                }));
                break 'legs;
            }
        }
    }
    if let Some(error) = (0..texts.len()).find_map(|index| evaluators[0].type_of(index).err().flatten()) {
        return Err(Error::Invalid(error));
    }
    let unchecked = (0..texts.len()).filter(|&index| has_gaps[index] || !has_value[index]);
    Ok((found, unchecked.map(|index| texts[index].clone()).collect()))
}
