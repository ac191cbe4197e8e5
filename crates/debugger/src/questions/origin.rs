use crate::block::{Block, Point};
pub fn statement_stores_nan(_: &Block, _: u32, _: Point) -> bool {
    false
}
pub fn unassigned_variable(_: &Block, _: u32, _: Point) -> Option<String> {
    None
}
