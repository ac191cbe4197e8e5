//! Reads numbers from text, as spreadsheets and `numpy.savetxt` write them.

use serde_json::Value;

use crate::number::Number;

/// Where semicolons part the cells, a comma is a decimal one.
fn cells(line: &str) -> Vec<String> {
    let cell = |text: &str| text.trim().trim_matches('"').to_owned();
    if line.contains(';') {
        line.trim_end_matches(';').split(';').map(|text| cell(text).replace(',', ".")).collect()
    } else if line.contains(',') {
        line.trim_end_matches(',').split(',').map(cell).collect()
    } else {
        line.split_whitespace().map(cell).collect()
    }
}

/// Gives the shape too, which rows of one width make. A first row with no number in it is a heading.
pub(super) fn read(text: &str) -> Result<(Vec<u64>, Vec<Number>), String> {
    let lines = text.trim_start_matches('\u{feff}').split(['\n', '\r']);
    let lines = lines.map(|line| line.split('#').next().unwrap_or_default().trim());
    let mut numbers = Vec::new();
    let mut widths = Vec::new();
    for (row, line) in (1..).zip(lines.filter(|line| !line.is_empty())) {
        let cells = cells(line);
        let read: Vec<Option<Number>> = cells.iter().map(|cell| Number::of(&Value::from(cell.as_str()))).collect();
        if row == 1 && read.iter().all(Option::is_none) {
            continue;
        }
        for (cell, number) in cells.iter().zip(read) {
            numbers.push(number.ok_or_else(|| format!("in row {row}, `{cell:.40}` is not a number"))?);
        }
        widths.push(cells.len() as u64);
    }
    let shape = match widths[..] {
        [] => return Err("it holds no numbers".into()),
        [width, _, ..] if widths.iter().all(|&other| other == width) => vec![widths.len() as u64, width],
        _ => vec![numbers.len() as u64],
    };
    Ok((shape, numbers))
}
