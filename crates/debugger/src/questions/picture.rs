//! A whole buffer as a picture. Each cell sums up a tile of elements, so nothing odd is lost between samples.

use lanewise_expr::{Machine, Number, decode};
use serde::{Deserialize, Serialize};

use crate::block::Point;
use crate::values::view::View;
use crate::{Debugger, Error, Recorder};

const MAX_ROWS: u64 = 128;
const MAX_COLUMNS: u64 = 256;

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct PictureRequest {
    pub name: String,
    /// As this moment's thread can know it, rather than after the run.
    pub moment: Option<String>,
    /// As it was at the launch, rather than after the run.
    #[serde(default)]
    pub before: bool,
    /// By default the last extent of the buffer's shape, or for a flat one a power of two.
    pub row_length: Option<u64>,
}

/// What a tile is marked for, the most notable last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
#[serde(rename_all = "kebab-case")]
pub enum TileMark {
    Plain,
    NoValue,
    Unordered,
    NotFinite,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct Tile {
    /// The least, the mean and the greatest of its finite elements, if it has any.
    pub range: Option<[f64; 3]>,
    pub mark: TileMark,
    /// The first element that has the mark, and its text.
    pub index: u64,
    pub text: String,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct Picture {
    /// In elements.
    pub row_length: u64,
    pub tile_height: u64,
    pub tile_width: u64,
    /// In tiles.
    pub n_columns: u64,
    /// Row by row.
    pub tiles: Vec<Tile>,
}

impl Debugger {
    pub fn picture(&self, recorder: &dyn Recorder, request: &PictureRequest) -> Result<Picture, Error> {
        let (cursor, run) = self.run_at(recorder, request.moment.as_deref())?;
        let array = self.subject.array_named(&run.layout, &request.name)?;
        let scalar = array.element.scalar().ok_or_else(|| {
            Error::Invalid(format!("a picture needs numbers, and the elements are of type `{}`", array.element))
        })?;
        let view = match &cursor {
            Some(at) => View::of_thread(&at.block, at.thread, Point::start_of(at.position)),
            None => View::of_run(&self.subject, &array, request.before)?,
        };
        let length = array.len();
        let shaped = array.shape.last().copied().filter(|_| array.shape.len() > 1);
        let flat = (2 * length.isqrt()).max(32).next_power_of_two();
        let row_length = request.row_length.or(shaped).unwrap_or(flat).clamp(1, length.max(1));
        let n_rows = length.div_ceil(row_length);
        let tile_height = n_rows.div_ceil(MAX_ROWS).max(1);
        let tile_width = row_length.div_ceil(MAX_COLUMNS);

        let tile = |top: u64, left: u64| {
            let rows = top..n_rows.min(top + tile_height);
            let indices =
                rows.flat_map(|row| (left..row_length.min(left + tile_width)).map(move |at| row * row_length + at));
            let mut marked = None;
            let mut range: Option<[f64; 3]> = None;
            let mut n_finite = 0.0;
            for index in indices.take_while(|&index| index < length) {
                let bits = view.read(array.location_of(index), scalar.bytes());
                let number = bits.ok().map(|bits| match decode(bits, scalar) {
                    Number::Float(number) => number,
                    Number::Integer(number) => number as f64,
                });
                let mark = match (number, view.take_unordered()) {
                    (Some(number), _) if !number.is_finite() => TileMark::NotFinite,
                    (_, true) => TileMark::Unordered,
                    (None, _) => TileMark::NoValue,
                    (Some(_), _) => TileMark::Plain,
                };
                if marked.is_none_or(|(known, _)| mark > known) {
                    marked = Some((mark, index));
                }
                if let Some(number) = number.filter(|number| number.is_finite()) {
                    n_finite += 1.0;
                    let [low, mean, high] = range.unwrap_or([number; 3]);
                    range = Some([low.min(number), mean - mean / n_finite + number / n_finite, high.max(number)]);
                }
            }
            let (mark, index) = marked?;
            let text = view.element(&self.subject, &array, index).text;
            view.take_unordered();
            Some(Tile { range, mark, index, text })
        };
        let lefts = || (0..row_length).step_by(tile_width as usize);
        let tops = (0..n_rows).step_by(tile_height as usize);
        let tiles = tops.flat_map(|top| lefts().map(move |left| (top, left))).map_while(|(top, left)| tile(top, left));
        Ok(Picture { row_length, tile_height, tile_width, n_columns: lefts().count() as u64, tiles: tiles.collect() })
    }
}
