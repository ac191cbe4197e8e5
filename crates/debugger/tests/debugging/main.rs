//! The debugger on real compilers' output, recorded by the simulator.

mod amp;
mod arithmetic;
mod calls;
mod comparing;
mod conditions;
mod constants;
mod damage;
mod damaged_files;
mod findings;
mod following;
mod frames;
mod kit;
mod libraries;
mod matrices;
mod memory;
mod oracle;
mod origins;
mod questions;
mod stepping;
mod values;
mod what_if;
mod windows;
