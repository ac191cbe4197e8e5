//! The questions, each with the types that it takes and gives. These types are the REST API's bodies.

mod arrival;
pub mod between;
pub mod breakpoints;
pub mod compare;
pub mod findings;
pub mod follow;
pub mod matrices;
pub mod memory;
pub mod origin;
pub mod overview;
pub mod picture;
mod printed;
mod recounting;
pub mod results;
mod search;
pub mod standing;
pub mod stepping;
pub mod table;
pub mod timeline;
pub mod watch;
pub mod what_if;
pub mod writer;
