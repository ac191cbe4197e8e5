//! Gives a program a body for each builtin that it calls and that is not pure. The bodies have no debug information,
//! so stepping passes over them and findings name their caller.

use std::collections::BTreeSet;
use std::fs;

use lanewise_ptx::Linkage;

use super::{flags, inline, install, overloads, printf};
use crate::{Error, Tool, link};

/// Outside a namespace, `get_sub_group_id()` would mangle to the very name that it is to define.
pub const TEXT: &str = concat!(
    include_str!("library/types.hpp"),
    "inline namespace library {\n",
    include_str!("library/memory.hpp"),
    include_str!("library/atomics.hpp"),
    include_str!("library/groups.hpp"),
    include_str!("../sampler.hpp"),
    include_str!("library/images.hpp"),
    "}\n",
);

/// Without jump tables and vectorisers, each access in the library's text is one access in its PTX.
pub const FLAGS: &str = "-x c++ -std=c++20 -O2 -w -ffreestanding -nostdinc -fno-exceptions -fno-threadsafe-statics \
    -fno-strict-aliasing -ffp-contract=off -fno-jump-tables -fno-vectorize -fno-slp-vectorize -fno-unroll-loops";

fn compile(definitions: &str, tool: &Tool) -> Result<String, Error> {
    let failed = || Error::while_trying("compile OpenCL's builtins");
    let source = tempfile::NamedTempFile::new().map_err(failed())?;
    fs::write(&source, [TEXT, definitions].concat()).map_err(failed())?;
    let mut clang = install::command(&tool.path);
    clang.args(flags::MACHINE.split(' ')).args(FLAGS.split(' ')).args(["-o", "-"]).arg(source.path());
    let output = clang.output().map_err(failed())?;
    if !output.status.success() {
        let log = String::from_utf8_lossy(&output.stderr);
        return Err(Error::Failed(format!(
            "the program calls an overload of a builtin that lanewise lacks:\n{log:.2000}"
        )));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

pub fn supply(ptx: &str, tool: &Tool, has_doubles: bool, may_be_uneven: bool) -> Result<String, Error> {
    let module =
        lanewise_ptx::parse(ptx).map_err(|error| Error::Failed(format!("cannot read clang's PTX: {error}")))?;
    let externals = module.functions.iter().filter(|function| function.linkage == Linkage::Extern);
    let undefined: BTreeSet<&str> = externals.map(|function| function.name.as_str()).collect();
    let ptx = inline::inline_calls(ptx, &undefined, may_be_uneven);
    let definition = |&name: &&str| match name {
        "printf" => Some(printf::definition(&module, has_doubles)),
        _ => overloads::definition(name),
    };
    let definitions: String = undefined.iter().filter_map(definition).collect();
    Ok(if definitions.is_empty() { ptx } else { link::append(&ptx, &compile(&definitions, tool)?) })
}
