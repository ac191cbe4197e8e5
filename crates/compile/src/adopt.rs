//! Makes a program of PTX that was compiled where its sources lie, as part of an application.

use std::path::Path;

use lanewise_program::options::{Word, words};
use lanewise_program::{Language, Program};

use crate::{Error, Tool, Unit, program, texture};

/// Whether a header belongs to the system, a toolchain or an installed package.
fn is_installed(path: &Path, nvcc: Option<&Tool>) -> bool {
    let is_package = |part: &std::ffi::OsStr| part == "site-packages" || part == "dist-packages";
    ["/usr/include", "/usr/lib", "/usr/local/include"].iter().any(|folder| path.starts_with(folder))
        || path.iter().any(is_package)
        || path.ancestors().any(|folder| folder.ends_with("include") && folder.join("cuda_runtime.h").exists())
        || nvcc.is_some_and(|nvcc| path.starts_with(&nvcc.folders[0]) && nvcc.folders[0] != Path::new("/usr"))
}

/// `options` are nvcc's, and their paths start at `base`. Without `nvcc`, texture fetches stay as they are.
pub fn adopt(ptx: String, main: &Path, options: &[String], base: &Path, nvcc: Option<&Tool>) -> Result<Program, Error> {
    let shapes_kernels = |word: &Word| match word {
        Word::IncludeFolder(folder) => !is_installed(&base.join(folder), nvcc),
        Word::Other(option) => {
            let names = ["std=", "use_fast_math", "ftz=", "prec-div=", "prec-sqrt=", "fmad="];
            names.iter().any(|name| option.starts_with('-') && option.trim_start_matches('-').starts_with(name))
        }
        _ => true,
    };
    let options: Vec<String> = words(options)?.into_iter().filter(shapes_kernels).flat_map(Word::spelled).collect();
    let main = base.join(main);
    let main = main.canonicalize().unwrap_or(main);
    // The PTX still names every file that it has code from.
    let alone = |_| {
        let name = main.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let files = std::fs::read(&main).map(|bytes| (name.clone(), bytes)).into_iter().collect();
        Unit { language: Language::Cuda, main: name, files, options: options.clone() }
    };
    let unit = Unit::read(&main, &options, base).unwrap_or_else(alone);
    let root = main.ancestors().nth(Path::new(&unit.main).iter().count()).unwrap_or(base);
    let ptx = match nvcc {
        Some(nvcc) => texture::supply(ptx, nvcc)?,
        None => ptx,
    };
    let mut program = program::assemble(&unit, &ptx, root);
    for file in &mut program.files[unit.files.len()..] {
        file.is_user = !is_installed(&root.join(&file.path), nvcc);
    }
    Ok(program)
}
