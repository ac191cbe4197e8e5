//! C++ AMP, through clang's CUDA mode and lanewise's own headers. Each source is compiled twice: to PTX for its
//! kernels, and to an object for the host, which launches them through lanewise's runtime.

mod dialect;
mod recipe;

use std::borrow::Cow;
use std::process::Command;

use self::recipe::{DEVICE_ONLY, Side};
use crate::cache::Entry;
use crate::cuda::Nvcc;
use crate::frontend::Frontend;
use crate::opencl::Clang;
use crate::workspace::{Compiler, Recipe, Workspace};
use crate::{Error, Progress, Target, Tool, Unit};

/// The math library, inside nvcc's folder.
const LIBDEVICE: &str = "nvvm/libdevice/libdevice.10.bc";

pub(crate) struct Amp;

fn with_libdevice(mut clang: Tool, nvcc: Tool) -> Tool {
    clang.folders.extend(nvcc.folders);
    clang
}

impl Compiler for Amp {
    fn respell<'a>(&self, source: &'a [u8], unit: &Unit) -> Cow<'a, [u8]> {
        dialect::respelled(source, unit).into_bytes().into()
    }

    fn command(&self, tool: &Tool, arguments: &[String]) -> Command {
        let mut command = Clang.command(tool, arguments);
        let libdevice = tool.folders.iter().map(|folder| folder.join(LIBDEVICE)).find(|path| path.is_file());
        if let Some(libdevice) = libdevice.filter(|_| arguments.iter().any(|argument| argument == DEVICE_ONLY)) {
            command.args(["-Xclang", "-mlink-builtin-bitcode", "-Xclang"]).arg(libdevice);
        }
        command
    }
}

impl Frontend for Amp {
    fn recipe(&self, unit: &Unit, _: &Target) -> Result<Recipe, Error> {
        recipe::recipe(unit, Side::Device)
    }

    fn find(&self) -> Result<Option<Tool>, Error> {
        Ok(Clang.find()?.zip(Nvcc.find()?).map(|(clang, nvcc)| with_libdevice(clang, nvcc)))
    }

    fn install(&self, progress: Progress) -> Result<Tool, Error> {
        Ok(with_libdevice(Clang.require(progress)?, Nvcc.require(progress)?))
    }
}

/// Cached like a program, so that a host with no clang runs what another has built.
pub(crate) fn host_object(unit: &Unit, progress: Progress) -> Result<Vec<u8>, Error> {
    let recipe = recipe::recipe(unit, Side::Host)?;
    let entry = Entry::new("objects", &(unit, &recipe));
    if let Some(object) = entry.read() {
        return Ok(object);
    }
    let tool = Amp.require(progress)?;
    let object = Workspace::new(&Amp, unit, &recipe, &tool)?.run("host.o", &[])?.map_err(Error::rejected)?;
    entry.write(&object);
    Ok(object)
}
