//! Runs nvcc so that every variable stays readable.

use std::borrow::Cow;
use std::path::PathBuf;
use std::process::Command;

use super::long_blocks;
use super::release::Release;
use crate::workspace::Compiler;
use crate::{Error, Tool, Unit, unpack};

/// What makes nvcc keep every variable readable. Below compute_100 the default back end writes wrong locations.
/// The passes are those of `-G` without `mem2reg`, so locals stay in memory, dead stores included. nvcc splits at
/// commas and goes through a shell, hence the quotes and backslashes.
const DEBUG_FLAGS: [&str; 5] = [
    "-G",
    "-Xcicc",
    "-nvvm-version=nvvm-latest",
    "-Xcicc",
    concat!(
        r#""-opt-passes=annotation2metadata\,printf-lowering\,lower-ops<>\,function(lower-struct-args<opt-byval>)\,"#,
        r#"nvvm-pretreat\,generic-to-nvvm\,nv-inline-must\,always-inline\,globaldce\,cnp-launch-check\,verify""#
    ),
];

/// Before 12.8 there is one back end, and its passes can only be left out all together.
const OLDER_DEBUG_FLAGS: [&str; 3] = ["-G", "-Xcicc", "-disable-allopts"];

/// Inlined, a library's code becomes part of the user's function, whose every variable must be kept. As calls, the
/// planner can optimise it away: a CuTe kernel shrinks a hundredfold, and nvcc takes half the time.
pub(super) const KEEP_CALLS: &str =
    "#ifdef __forceinline__\n#undef __forceinline__\n#define __forceinline__ __inline__\n#endif\n";
pub(crate) const CALLS_FILE: &str = "calls.h";

/// For a compile outside any workspace. Without it, the result is only larger.
pub(super) fn calls_header() -> Option<PathBuf> {
    let folder = unpack(&[(CALLS_FILE, KEEP_CALLS.as_bytes())], |_| Ok::<_, Error>(())).ok()?;
    // nvcc splits a value at its commas.
    Some(folder.join(CALLS_FILE)).filter(|path| !path.to_string_lossy().contains(','))
}

pub fn nvcc_debug_flags(nvcc: &Tool) -> &'static [&'static str] {
    if Release::of(nvcc) < Release(12, 8) { &OLDER_DEBUG_FLAGS } else { &DEBUG_FLAGS }
}

pub(crate) struct Nvcc;

impl Compiler for Nvcc {
    fn respell<'a>(&self, source: &'a [u8], _: &Unit) -> Cow<'a, [u8]> {
        long_blocks::broken_up(source)
    }

    fn command(&self, tool: &Tool, arguments: &[String]) -> Command {
        let mut command = Command::new(&tool.path);
        command.args(nvcc_debug_flags(tool)).args(arguments);
        command
    }

    fn for_macros(&self) -> &'static [&'static str] {
        &["-E", "-Xcompiler", "-dD"]
    }

    fn for_every_error(&self) -> &'static [&'static str] {
        &["-Xcicc", "--error_limit=100000"]
    }
}
