//! The kernels of `examples/`, built into the program.

use std::collections::BTreeMap;

use lanewise_launch::Spec;
use serde::Serialize;
use serde_json::Value;
use utoipa::ToSchema;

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

#[derive(Serialize, ToSchema)]
pub struct Example {
    pub name: &'static str,
    pub description: String,
    pub files: BTreeMap<String, &'static str>,
    #[schema(value_type = BTreeMap<String, Value>)]
    pub launch: Value,
}

pub fn all() -> Vec<Example> {
    let example = |&(name, source, launch): &(_, _, &str)| {
        let spec = Spec::parse(launch).expect("the examples are tested");
        let comment: Vec<&str> = launch.lines().map_while(|line| line.strip_prefix("# ")).collect();
        let files = spec.source.iter().map(|file| (file.clone(), source)).collect();
        Example { name, description: comment.join(" "), files, launch: spec.to_json() }
    };
    EXAMPLES.iter().map(example).collect()
}
