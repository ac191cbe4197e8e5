//! C++ AMP, through clang's CUDA mode and lanewise's own headers. Each source is compiled twice: to PTX for its
//! kernels, and to an object for the host, which launches them through lanewise's runtime.

mod dialect;
mod recipe;

use std::borrow::Cow;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use lanewise_program::{Language, Program};

use self::recipe::{DEVICE_ONLY, Side};
use crate::cache::Entry;
use crate::cuda::Nvcc;
use crate::frontend::{Frontend, Recipe};
use crate::opencl::Clang;
use crate::workspace::Workspace;
use crate::{Error, Progress, Target, Tool, Unit, require_tool};

/// The math library, inside nvcc's folder.
const LIBDEVICE: &str = "nvvm/libdevice/libdevice.10.bc";

pub(crate) struct Amp;

pub struct Built {
    pub programs: Vec<Program>,
    /// To link, with the C++ library, against lanewise's CUDA runtime.
    pub objects: Vec<PathBuf>,
}

fn with_libdevice(mut clang: Tool, nvcc: Tool) -> Tool {
    clang.folders.extend(nvcc.folders);
    clang
}

impl Frontend for Amp {
    fn recipe(&self, unit: &Unit, _: &Target) -> Result<Recipe, Error> {
        recipe::recipe(unit, Side::Device)
    }

    fn find(&self) -> Result<Option<Tool>, Error> {
        Ok(Clang.find()?.zip(Nvcc.find()?).map(|(clang, nvcc)| with_libdevice(clang, nvcc)))
    }

    fn install(&self, progress: Progress) -> Result<Tool, Error> {
        Ok(with_libdevice(require_tool(Language::OpenCl, progress)?, require_tool(Language::Cuda, progress)?))
    }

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

/// Cached like a program, so that a host with no clang runs what another has built.
fn host_object(unit: &Unit, progress: Progress) -> Result<Vec<u8>, Error> {
    let recipe = recipe::recipe(unit, Side::Host)?;
    let entry = Entry::new("objects", &(unit, &recipe));
    if let Some(object) = entry.read() {
        return Ok(object);
    }
    let tool = require_tool(Language::Amp, progress)?;
    let object = Workspace::new(unit, &recipe, &tool)?.run("host.o", &[])?.map_err(Error::rejected)?;
    entry.write(&object);
    Ok(object)
}

/// Writes the objects into `folder`. Relative `-I` folders start at the working directory.
pub fn build(sources: &[PathBuf], flags: &[String], folder: &Path, progress: Progress) -> Result<Built, Error> {
    let units = sources.iter().map(|source| Unit::read(source, flags, Path::new(".")));
    let units: Vec<Unit> = units.collect::<Result<_, _>>()?;
    let mut built = Built { programs: Vec::new(), objects: Vec::new() };
    for (index, unit) in units.iter().enumerate() {
        let (program, object) = std::thread::scope(|scope| {
            let object = scope.spawn(|| host_object(unit, progress));
            (crate::compile(unit, &Target::default(), progress), object.join().expect("compiling does not panic"))
        });
        built.programs.push(program?);
        let path = folder.join(format!("amp-{index}.o"));
        fs::write(&path, object?).map_err(Error::while_trying("write the host's object"))?;
        built.objects.push(path);
    }
    Ok(built)
}
