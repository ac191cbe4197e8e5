//! Writes a launch file for a kernel, with a value for each argument that a person can then correct.

use lanewise_program::Language;
use lanewise_ptx::Module;
use lanewise_symbols::{Kernel, Symbols};
use serde_json::Value;

use crate::signature::EXAMPLE_LENGTH;
use crate::{Form, Signature, Spec};

/// Its square is the length of the example buffers, so that they hold a matrix of this side.
const EXAMPLE_SIDE: u32 = 16;

fn toml_of(value: &Value) -> String {
    toml::Value::try_from(value).map_or_else(|_| "\"null\"".into(), |value| value.to_string())
}

/// `spec` has the source and the options, and the kernel's name where one was given.
pub fn launch_file_for(spec: &Spec, kernel: &Kernel, language: Language, module: &Module, symbols: &Symbols) -> String {
    let signature = Signature::of(kernel, symbols);
    let has_namesake = symbols.kernels.iter().filter(|other| other.name == kernel.name).count() > 1;
    let name = spec.kernel.as_ref().unwrap_or(if has_namesake { &kernel.symbol } else { &kernel.name });
    let mut text =
        format!("source = {}\nkernel = {}\n", toml_of(&spec.source.clone().into()), toml_of(&(**name).into()));
    if !spec.options.is_empty() {
        text += &format!("options = {}\n", toml_of(&spec.options.clone().into()));
    }

    let directives = module.function(&kernel.symbol).into_iter().flat_map(|entry| &entry.directives);
    let sizes = |wanted: &str| Some(directives.clone().find(|(name, _)| name == wanted)?.1.clone());
    let most = sizes("maxntid").map_or(u64::MAX, |sizes| sizes.iter().product());
    let block = sizes("reqntid").unwrap_or_else(|| vec![most.min(EXAMPLE_LENGTH.into())]);
    text += &match language {
        Language::OpenCl => format!("global = {block:?}\nlocal = {block:?}\n"),
        _ => format!("grid = [1]\nblock = {block:?}\n"),
    };

    text += "\n[args]\n";
    let is_integer = |form: &Form| matches!(form, Form::Integer { bits: 16.., .. });
    let n_integers = signature.parameters.iter().filter(|field| is_integer(&field.form)).count();
    for (field, parameter) in signature.parameters.iter().zip(&kernel.parameters) {
        let size = if n_integers == 1 { EXAMPLE_LENGTH } else { EXAMPLE_SIDE };
        let value = toml_of(&if is_integer(&field.form) { size.into() } else { field.example.clone() });
        text += &match parameter.default {
            Some(_) => format!("# {} = {value}  # {}, which has a default\n", field.name, field.ty),
            None => format!("{} = {value}  # {}\n", field.name, field.ty),
        };
    }
    text
}
