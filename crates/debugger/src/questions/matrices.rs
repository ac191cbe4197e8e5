//! The matrices that a warp holds, each put together from its lanes: `wmma` fragments, and the operands of a product.

use lanewise_expr::{Expression, Machine, Missing, Reading, Shown, Value, fragment_of, locate, show_element};
use lanewise_ptx::op::{Layout, Role};
use lanewise_symbols::{Symbols, Type};
use lanewise_trace::ThreadId;
use serde::{Deserialize, Serialize};

use super::standing::Standing;
use super::table::variables;
use crate::block::Point;
use crate::cursor::Cursor;
use crate::subject::product::Held;
use crate::values::evaluator::Evaluator;
use crate::values::machine::Thread;
use crate::{Debugger, Error, Recorder};

/// A larger array of fragments is asked for by its elements' names.
const MAX_LISTED: u64 = 256;
/// None of them is an expression, so they hide no variable.
const OPERANDS: [&str; 4] = ["factor A", "factor B", "addend C", "result D"];

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct MatricesRequest {
    pub moment: String,
    #[serde(default)]
    pub frame: usize,
    /// One of the reply's `names`, or any expression that is a `wmma` fragment. By default the last of the `names`.
    pub name: Option<String>,
    /// Which of the thread's products, from 1. By default the first in this statement, or else the last before it.
    pub product: Option<usize>,
}

/// One `wmma`, `mma` or `wgmma` instruction, as the moment's thread ran it.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct ProductPlace {
    /// From 1, out of the `count` that the thread's trace has.
    pub number: usize,
    pub count: usize,
    pub file: String,
    pub line: u32,
    pub moment: String,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct MatrixElement {
    pub value: Value,
    pub text: String,
    /// The thread that holds it, and that thread's lane.
    pub thread: u32,
    pub lane: u32,
    /// In a variable, what that thread calls it.
    pub expression: Option<String>,
    /// In a product's result, the moment to ask the origin of.
    pub step: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct WarpMatrix {
    pub name: String,
    pub rows: Vec<Vec<MatrixElement>>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct Matrices {
    /// The frame's fragments, and then the operands of `product`.
    pub names: Vec<String>,
    pub product: Option<ProductPlace>,
    /// Null where there are no `names`.
    pub matrix: Option<WarpMatrix>,
}

impl MatrixElement {
    fn new(thread: ThreadId, Shown { value, text }: Shown) -> Self {
        Self { value, text, thread: thread.0, lane: thread.lane(), expression: None, step: None }
    }
}

/// Asks for each lane's elements, by their indices in that lane.
fn gather(layout: Layout, mut element: impl FnMut(u32, u32) -> MatrixElement) -> Vec<Vec<MatrixElement>> {
    let mut places: Vec<_> = layout.places().collect();
    places.sort_by_key(|place| place.position);
    places.dedup_by_key(|place| place.position);
    let rows = places.chunk_by(|place, next| place.position.0 == next.position.0);
    rows.map(|row| row.iter().map(|place| element(place.lane, place.index)).collect()).collect()
}

/// A fragment's own name, or those of the elements of an array of them.
fn fragments_in(symbols: &Symbols, name: String, ty: &Type) -> Vec<String> {
    match ty.plain() {
        &Type::Array { ref of, length: Some(length) } if ty.bytes() <= MAX_LISTED * ty.dimensions().0.bytes() => (0
            ..length.min(MAX_LISTED))
            .flat_map(|index| fragments_in(symbols, format!("{name}[{index}]"), of))
            .collect(),
        _ => Vec::from_iter(fragment_of(symbols, ty).map(|_| name)),
    }
}

fn fragment_names(cursor: &Cursor, frame: usize) -> Vec<String> {
    let names: Vec<String> = variables(cursor, frame).into_iter().map(|(name, _)| name).collect();
    let symbols = &cursor.block.subject.symbols;
    let listed = Evaluator::new(&cursor.block, &names).at(cursor.thread, cursor.position, frame, |compiled, _| {
        let typed =
            names.iter().zip(&compiled.expressions).filter_map(|(name, typed)| Some((name, typed.as_ref().ok()?)));
        typed.flat_map(|(name, typed)| fragments_in(symbols, name.clone(), &typed.ty)).collect()
    });
    listed.unwrap_or_default()
}

fn read_element(fragment: &Expression, machine: &Thread, index: u32, bits: u32) -> Reading<u64> {
    let (start, _) = locate(fragment, machine).ok_or(Missing::NoAddress)??;
    let bytes = machine.read(start.plus((index * bits / 8).into()), bits.div_ceil(8).into())?;
    Ok(bytes >> (index * bits % 8))
}

/// Each lane is at its own arrival of the same number, as in a table.
fn fragment_rows(cursor: &Cursor, frame: usize, name: &str) -> Result<Vec<Vec<MatrixElement>>, Error> {
    let block = &*cursor.block;
    let texts = [name.to_owned()];
    let mut evaluator = Evaluator::new(block, &texts);
    let typed = evaluator.at(cursor.thread, cursor.position, frame, |compiled, _| compiled.expressions[0].clone());
    let typed = typed.ok_or_else(|| Error::Invalid(format!("the stack has no frame {frame}")))?;
    let ty = typed.map_err(|error| Error::Invalid(error.to_string()))?.ty;
    let layout = fragment_of(&block.subject.symbols, &ty).and_then(Layout::of);
    let layout = layout.ok_or_else(|| Error::Invalid(format!("`{name}` is a `{ty}`, which is no wmma fragment")))?;
    let element = layout.element();
    Ok(gather(layout, |lane, index| {
        let thread = cursor.thread.at_lane(lane);
        let mut read = || {
            block.has(thread).then_some(()).ok_or(Missing::NotHere)?;
            let arrival = block.arrival(thread, cursor.stop().line, cursor.hit());
            let (position, frame) = Standing::of(block, thread, arrival, Some(cursor), frame).place?;
            let bits = evaluator.at(thread, position, frame, |compiled, machine| {
                let fragment = compiled.expressions[0].as_ref().ok().filter(|fragment| fragment.ty == ty);
                read_element(fragment.ok_or(Missing::OutOfScope)?, machine, index, element.bits())
            });
            bits.ok_or(Missing::OutOfScope)?
        };
        let shown = read().map_or_else(Shown::from, |bits| show_element(element, bits));
        // Elements of under a byte are packed into words.
        let in_array = if element.bits() < 8 { index * element.bits() / 32 } else { index };
        MatrixElement { expression: Some(format!("{name}.x[{in_array}]")), ..MatrixElement::new(thread, shown) }
    }))
}

fn operand_rows(cursor: &Cursor, point: Point, held: Held, is_result: bool) -> Vec<Vec<MatrixElement>> {
    let block = &*cursor.block;
    let partners: Vec<_> =
        (0..32).map(|lane| block.partner(cursor.thread, point, cursor.thread.at_lane(lane))).collect();
    gather(held.layout, |lane, index| {
        let thread = cursor.thread.at_lane(lane);
        let theirs = partners[lane as usize];
        let bits = theirs.and_then(|point| match is_result {
            true => block.element_made(thread, point, held, index),
            false if held.layout.0.role == Role::Accumulator && !block.accumulates(thread, point) => Some(0),
            false => block.element_given(thread, point, held, index),
        });
        let shown = bits.map_or(Missing::NotRecorded.into(), |bits| show_element(held.layout.element(), bits));
        let step = theirs.filter(|_| is_result).map(|point| block.step_moment(thread, point, index as u8));
        MatrixElement { step, ..MatrixElement::new(thread, shown) }
    })
}

/// The index of the first in the cursor's statement, or else of the last before that.
fn nearest_product(cursor: &Cursor, products: &[Point]) -> Option<usize> {
    let n_earlier = products.partition_point(|product| product.position < cursor.position);
    let is_in_statement =
        |next: &Point| cursor.block.next_statement(cursor.thread, cursor.position, next.position.next()).is_none();
    if products.get(n_earlier).is_some_and(is_in_statement) { Some(n_earlier) } else { n_earlier.checked_sub(1) }
}

fn place_of(cursor: &Cursor, products: &[Point], index: usize) -> Result<ProductPlace, Error> {
    let statement = Cursor::of_step(cursor.block.clone(), cursor.thread, products[index])?;
    let line = statement.stop().line;
    Ok(ProductPlace {
        number: index + 1,
        count: products.len(),
        file: cursor.block.subject.file_name(line.file).to_owned(),
        line: line.number,
        moment: cursor.block.moment(cursor.thread, statement.position),
    })
}

impl Debugger {
    pub fn matrices(&self, recorder: &dyn Recorder, request: &MatricesRequest) -> Result<Matrices, Error> {
        let cursor = self.cursor_with_history(recorder, &request.moment)?;
        let products = cursor.block.products(cursor.thread);
        let index = match request.product {
            Some(number) if (1..=products.len()).contains(&number) => Some(number - 1),
            Some(number) => {
                return Err(Error::NotFound(format!("there is no product {number}: the trace has {}", products.len())));
            }
            None => nearest_product(&cursor, &products),
        };
        let mut names = fragment_names(&cursor, request.frame);
        names.extend(index.into_iter().flat_map(|_| OPERANDS.map(str::to_owned)));
        let matrix_named = |name: &String| {
            let Some(operand) = OPERANDS.iter().position(|operand| operand == name) else {
                return Ok(WarpMatrix { name: name.clone(), rows: fragment_rows(&cursor, request.frame, name)? });
            };
            let point = products[index.ok_or_else(|| Error::NotFound("no product has been run by here".to_owned()))?];
            let product = cursor.block.subject.product_at(point.site).expect("it is among the products");
            let held = [product.a, product.b, product.c, product.d][operand];
            Ok(WarpMatrix { name: name.clone(), rows: operand_rows(&cursor, point, held, operand == 3) })
        };
        Ok(Matrices {
            matrix: request.name.as_ref().or(names.last()).map(matrix_named).transpose()?,
            product: index.map(|index| place_of(&cursor, &products, index)).transpose()?,
            names,
        })
    }
}
