//! Builds a whole C++ AMP program, short of linking it.

use std::fs;
use std::path::{Path, PathBuf};

use lanewise_program::Program;

use crate::amp::host_object;
use crate::compilation::compile;
use crate::{Error, Progress, Target, Unit};

pub struct AmpProgram {
    pub programs: Vec<Program>,
    /// To link, with the C++ library, against lanewise's CUDA runtime.
    pub objects: Vec<PathBuf>,
}

/// Writes the objects into `folder`. Relative `-I` folders start at the working directory.
pub fn build_amp(
    sources: &[PathBuf],
    flags: &[String],
    folder: &Path,
    progress: Progress,
) -> Result<AmpProgram, Error> {
    let units = sources.iter().map(|source| Unit::read(source, flags, Path::new(".")));
    let units: Vec<Unit> = units.collect::<Result<_, _>>()?;
    let mut built = AmpProgram { programs: Vec::new(), objects: Vec::new() };
    for (index, unit) in units.iter().enumerate() {
        let (program, object) = std::thread::scope(|scope| {
            let object = scope.spawn(|| host_object(unit, progress));
            (compile(unit, &Target::default(), progress), object.join().expect("compiling does not panic"))
        });
        built.programs.push(program?);
        let path = folder.join(format!("amp-{index}.o"));
        fs::write(&path, object?).map_err(Error::while_trying("write the host's object"))?;
        built.objects.push(path);
    }
    Ok(built)
}
