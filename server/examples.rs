//! The kernels of `examples/`, built into the program.

use std::collections::BTreeMap;

use lanewise_compile::python;
use lanewise_launch::Spec;
use serde::Serialize;
use serde_json::Value;
use utoipa::ToSchema;

use crate::local::bind_built;
use crate::problem::{Problem, Result};
use crate::sessions::Bundle;

macro_rules! examples {
    ($($name:literal: $source:literal,)*) => {
        [$((
            $name,
            include_str!(concat!("../examples/", $name, "/", $source)),
            include_str!(concat!("../examples/", $name, "/launch.toml")),
        )),*]
    };
}

/// The demo comes first.
const EXAMPLES: &[(&str, &str, &str)] = &examples! {
    "blur": "blur.cu",
    "layer-norm": "layer_norm.cu",
    "matmul": "matmul.cu",
    "particles": "particles.cl",
    "prefix-sum": "prefix_sum.cl",
};

/// A name, a launch file, and what `scripts/build-python-example` made of it, since a daemon runs no Python.
const BUILT: &[(&str, &str, &str)] = &[(
    "triton-softmax",
    include_str!("../examples/triton-softmax/launch.toml"),
    include_str!("../examples/triton-softmax/built.json"),
)];

#[derive(Serialize, ToSchema)]
pub struct BuiltExample {
    pub name: &'static str,
    pub description: String,
}

#[derive(Serialize, ToSchema)]
pub struct Example {
    pub name: &'static str,
    pub description: String,
    pub files: BTreeMap<String, &'static str>,
    #[schema(value_type = BTreeMap<String, Value>)]
    pub launch: Value,
}

fn description_of(launch: &str) -> String {
    launch.lines().map_while(|line| line.strip_prefix("# ")).collect::<Vec<_>>().join(" ")
}

pub fn built() -> Vec<BuiltExample> {
    BUILT.iter().map(|&(name, launch, _)| BuiltExample { name, description: description_of(launch) }).collect()
}

pub fn bundle(name: &str) -> Result<Bundle> {
    let found = BUILT.iter().find(|example| example.0 == name);
    let (.., answer) = found.ok_or_else(|| Problem::not_found(format!("built example `{name}`")))?;
    let (program, launch) = python::read_built(answer).expect("the examples are tested");
    let (compiled, launch) = bind_built(program, launch, &|_| Err("an example has no data files".into()))?;
    Ok(Bundle::of_launch(&compiled.program, &launch))
}

pub fn all() -> Vec<Example> {
    let example = |&(name, source, launch): &(_, _, &str)| {
        let spec = Spec::parse(launch).expect("the examples are tested");
        let files = spec.source.iter().map(|file| (file.clone(), source)).collect();
        Example { name, description: description_of(launch), files, launch: spec.to_json() }
    };
    EXAMPLES.iter().map(example).collect()
}
