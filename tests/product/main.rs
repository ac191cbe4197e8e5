//! Tests of the built program, from outside, on loopback. They are one crate so that it is linked once.

mod access;
mod commands;
mod confinement;
mod deployment;
mod durability;
mod edges;
mod jobs;
mod launches;
mod load;
mod marks;
mod programs;
mod proxy;
mod python;
mod sessions;
mod shapes;
mod slurm;
mod stories;
mod support;
mod terminal;
