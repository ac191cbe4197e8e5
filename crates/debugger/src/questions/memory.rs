//! Buffers and arrays, typed and shaped: after the run, at a moment, or against what was expected.

use lanewise_expr::{Format, Value, show_at};
use lanewise_ptx::Space;
use lanewise_trace::Run;
use serde::{Deserialize, Serialize};

use crate::block::Point;
use crate::subject::Subject;
use crate::subject::arrays::{Array, space_name};
use crate::values::view::View;
use crate::{Debugger, Error, Recorder};

const MAX_COUNT: u64 = 1 << 20;

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct BufferInfo {
    /// Unique in its session. Arrays that share a name go by `function::name`.
    pub name: String,
    /// For a variable, its own name and the function that declares it, which is empty for a global.
    pub variable: Option<String>,
    pub function: Option<String>,
    /// `global`, `constant`, or the language's word for a block's memory.
    pub space: String,
    /// Of one element.
    #[serde(rename = "type")]
    pub ty: String,
    /// Outermost first. Empty for a variable that is no array.
    pub shape: Vec<u64>,
    pub len: u64,
    pub address: String,
    /// It has values only at a moment, since each block has its own.
    pub is_per_block: bool,
    pub is_changed: bool,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct BufferRequest {
    pub name: String,
    #[serde(default)]
    pub start: u64,
    /// 16 by default, and 1,048,576 at most.
    pub count: Option<u64>,
    /// Take every so-manyth element.
    pub stride: Option<u64>,
    /// As this moment's thread can know it, rather than after the run.
    pub moment: Option<String>,
    /// As it was at the launch, rather than after the run.
    #[serde(default)]
    pub before: bool,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct BufferPage {
    pub buffer: BufferInfo,
    pub start: u64,
    pub values: Vec<Value>,
    pub texts: Vec<String>,
    /// The entries of `values` that some thread writes with nothing to order it and the moment.
    pub unordered: Vec<u32>,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct DifferencesRequest {
    pub name: String,
    /// The buffer's first elements: numbers, or `"nan"`, `"inf"` and `"-inf"`, or arrays and objects of them.
    pub expected: Vec<Value>,
    /// A float matches within `absolute + relative * |expected|`. By default 0 and 1e-5.
    pub absolute: Option<f64>,
    pub relative: Option<f64>,
    #[serde(default)]
    pub start: usize,
    /// 100 by default.
    pub count: Option<usize>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct Difference {
    pub index: u64,
    /// `out[3][7]`
    pub element: String,
    pub value: Value,
    pub expected: Value,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct Differences {
    pub compared: u64,
    pub total: usize,
    /// One page of them.
    pub differences: Vec<Difference>,
    /// All of them, as each run's first index and the one after its last.
    pub runs: Vec<[u64; 2]>,
}

fn info(subject: &Subject, array: &Array) -> BufferInfo {
    BufferInfo {
        name: array.name.clone(),
        variable: array.declared_as.clone().map(|(name, _)| name),
        function: array.declared_as.clone().map(|(_, function)| function),
        space: space_name(subject, array.region.space).to_owned(),
        ty: array.element.to_string(),
        shape: array.shape.clone(),
        len: array.len(),
        address: array.start.to_string(),
        is_per_block: array.region.space == Space::Shared,
        is_changed: array.region.after.is_some(),
    }
}

/// An integer has no relative tolerance, whatever is expected of it, and NaN matches NaN. An expected object need not
/// name every member, and a list gives them all in order.
pub fn values_match(value: &Value, expected: &Value, absolute: f64, relative: f64) -> bool {
    let matches = |part, wanted| values_match(part, wanted, absolute, relative);
    match (value, expected) {
        (Value::List(_) | Value::Record(_), Value::List(wanted)) => {
            let parts = value.parts();
            parts.len() == wanted.len() && parts.into_iter().zip(wanted).all(|(part, wanted)| matches(part, wanted))
        }
        (Value::Record(_), Value::Record(wanted)) => {
            wanted.iter().all(|(name, wanted)| value.member(name).is_some_and(|member| matches(member, wanted)))
        }
        (Value::Integer(number), Value::Integer(wanted)) => number.abs_diff(*wanted) as f64 <= absolute,
        _ => match value.number().zip(expected.number()) {
            Some((number, wanted)) if matches!(value, Value::Integer(_)) => (number - wanted).abs() <= absolute,
            Some((number, wanted)) if number.is_finite() && wanted.is_finite() => {
                (number - wanted).abs() <= absolute + relative * wanted.abs()
            }
            _ => !value.is_missing() && value == expected,
        },
    }
}

impl Debugger {
    pub(crate) fn buffers(&self, run: &Run) -> Vec<BufferInfo> {
        self.subject
            .arrays(&run.layout)
            .iter()
            .filter(|array| array.is_user)
            .map(|array| info(&self.subject, array))
            .collect()
    }

    pub fn buffer(&self, recorder: &dyn Recorder, request: &BufferRequest) -> Result<BufferPage, Error> {
        let count = request.count.unwrap_or(16);
        if count > MAX_COUNT {
            return Err(Error::Invalid(format!("ask for at most {MAX_COUNT} elements at a time")));
        }
        let (cursor, run) = self.run_at(recorder, request.moment.as_deref())?;
        let array = self.subject.array_named(&run.layout, &request.name)?;
        let view = match &cursor {
            Some(at) => View::of_thread(&at.block, at.thread, Point::start_of(at.position)),
            None => View::of_run(&self.subject, &array, request.before)?,
        };
        let mut page = BufferPage {
            buffer: info(&self.subject, &array),
            start: request.start,
            values: Vec::new(),
            texts: Vec::new(),
            unordered: Vec::new(),
        };
        for index in
            (request.start..array.len()).step_by(request.stride.unwrap_or(1).max(1) as usize).take(count as usize)
        {
            let shown = view.element(&self.subject, &array, index);
            if view.take_unordered() {
                page.unordered.push(page.values.len() as u32);
            }
            page.values.push(shown.value);
            page.texts.push(shown.text);
        }
        Ok(page)
    }

    /// A file's array as the expected elements of a whole buffer.
    pub fn expected_elements(
        &self,
        recorder: &dyn Recorder,
        name: &str,
        file: &lanewise_launch::Array,
    ) -> Result<Vec<Value>, Error> {
        let run = self.recording(recorder, 1)?.run;
        let array = self.subject.array_named(&run.layout, name)?;
        let elements = file.expected(&self.subject.symbols, &array.element, &array.shape);
        let as_value = |element| Value::deserialize(element).unwrap_or_default();
        Ok(elements.map_err(|error| Error::Invalid(error.0))?.into_iter().map(as_value).collect())
    }

    /// The elements of a buffer that differ, after the run, from what was expected.
    pub fn differences(&self, recorder: &dyn Recorder, request: &DifferencesRequest) -> Result<Differences, Error> {
        let subject = &self.subject;
        let run = self.recording(recorder, 1)?.run;
        let array = subject.array_named(&run.layout, &request.name)?;
        let compared = request.expected.len() as u64;
        if compared > array.len() {
            return Err(Error::Invalid(format!(
                "`{}` has {} elements, and {compared} were expected",
                array.name,
                array.len()
            )));
        }
        let view = View::of_run(subject, &array, false)?;
        let page = request.start..request.start.saturating_add(request.count.unwrap_or(100).min(MAX_COUNT as usize));
        let whole = Format::natural(&subject.symbols, MAX_COUNT as usize);
        let mut found = Differences { compared, total: 0, differences: Vec::new(), runs: Vec::new() };
        for (index, expected) in (0..).zip(&request.expected) {
            let value_in = |format| show_at(&array.element, array.location_of(index), &view, format).value;
            let matches = |value: &Value| {
                values_match(value, expected, request.absolute.unwrap_or(0.0), request.relative.unwrap_or(1e-5))
            };
            let value = value_in(whole);
            // A file gives a library's type member by member.
            if !matches(&value) && !matches(&value_in(Format { lists_members: true, ..whole })) {
                if page.contains(&found.total) {
                    let element = array.name_at(&subject.symbols, array.address_of(index), array.element.bytes());
                    found.differences.push(Difference { index, element, value, expected: expected.clone() });
                }
                found.total += 1;
                match found.runs.last_mut() {
                    Some([_, end]) if *end == index => *end += 1,
                    _ => found.runs.push([index, index + 1]),
                }
            }
        }
        Ok(found)
    }
}
