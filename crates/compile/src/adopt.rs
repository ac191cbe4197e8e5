//! Makes a program of PTX that was compiled where its sources lie, as part of an application.

use std::path::Path;
use std::process::Command;

use lanewise_program::options::{Word, words};
use lanewise_program::{Language, Program, Target};

use crate::cuda::graph_calls;
use crate::includes::is_installed_package;
use crate::{Error, Tool, Unit, facts, program, texture};

/// How some PTX was made.
#[derive(Clone, Copy)]
pub struct Build<'a> {
    pub main: &'a Path,
    /// nvcc's, or `None` where nobody knows them.
    pub options: Option<&'a [String]>,
    /// Where relative paths start.
    pub base: &'a Path,
    /// Without it, texture fetches stay as they are, and there are no facts.
    pub nvcc: Option<&'a Tool>,
}

/// Whether a header belongs to the system, a toolchain or an installed package.
fn is_installed(path: &Path, nvcc: Option<&Tool>) -> bool {
    ["/usr/include", "/usr/lib", "/usr/local/include"].iter().any(|folder| path.starts_with(folder))
        || is_installed_package(path)
        || path.ancestors().any(|folder| folder.ends_with("include") && folder.join("cuda_runtime.h").exists())
        || nvcc.is_some_and(|nvcc| path.starts_with(&nvcc.folders[0]) && nvcc.folders[0] != Path::new("/usr"))
}

/// The options of a whole build that say what its kernels compute.
pub fn shaping_options(options: &[String]) -> Result<Vec<String>, Error> {
    const NAMES: [&str; 6] = ["std=", "use_fast_math", "ftz=", "prec-div=", "prec-sqrt=", "fmad="];
    let is_shaping = |word: &Word| match word {
        Word::Other(option) => {
            option.starts_with('-') && NAMES.iter().any(|name| option.trim_start_matches('-').starts_with(name))
        }
        _ => true,
    };
    Ok(words(options)?.into_iter().filter(is_shaping).flat_map(Word::spelled).collect())
}

fn without(options: &[String], is_unwanted: impl Fn(&Word) -> bool) -> Result<Vec<String>, Error> {
    Ok(words(options)?.into_iter().filter(|word| !is_unwanted(word)).flat_map(Word::spelled).collect())
}

/// What the preprocessor makes of the sources where they lie, with every header that the build had.
fn preprocessed(main: &Path, options: &[String], architecture: &str, base: &Path, nvcc: &Tool) -> Option<String> {
    let mut command = Command::new(&nvcc.path);
    command.current_dir(base).args(["-x", "cu", "-G", "-E", "-Xcompiler", "-dD", &format!("-arch={architecture}")]);
    command.args(without(options, |word| matches!(word, Word::LibraryFolder(_))).ok()?).arg(main);
    let output = command.output().ok().filter(|output| output.status.success())?;
    Some(String::from_utf8_lossy(&output.stdout).into_owned())
}

pub fn adopt(ptx: String, Build { main, options: given, base, nvcc }: Build) -> Result<Program, Error> {
    let shaping = shaping_options(given.unwrap_or_default())?;
    let mut options =
        without(&shaping, |word| matches!(word, Word::IncludeFolder(it) if is_installed(&base.join(it), nvcc)))?;
    let architecture = ptx.lines().find_map(|line| line.strip_prefix(".target ")?.split(',').next());
    let architecture = architecture.unwrap_or_default().trim().to_owned();
    options.push(format!("-arch={architecture}"));
    let main = base.join(main);
    let main = main.canonicalize().unwrap_or(main);
    // The PTX still names every file that it has code from.
    let alone = |_| {
        let name = main.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let files = std::fs::read(&main).map(|bytes| (name.clone(), bytes)).into_iter().collect();
        Unit { language: Language::Cuda, main: name, files, options: options.clone(), kernel: None }
    };
    let unit = Unit::read(&main, &options, base).unwrap_or_else(alone);
    let root = main.ancestors().nth(Path::new(&unit.main).iter().count()).unwrap_or(base);
    let ptx = graph_calls::defined(ptx);
    let ptx = match nvcc {
        Some(nvcc) => texture::supply(ptx, nvcc)?,
        None => ptx,
    };
    let mut program = program::assemble(&unit, &ptx, root, None);
    for file in &mut program.files[unit.files.len()..] {
        file.is_user = !is_installed(&root.join(&file.path), nvcc);
        file.is_source = file.is_user && !file.path.starts_with('/');
    }
    if let Some(nvcc) = nvcc.filter(|_| given.is_some())
        && let Some(output) = preprocessed(&main, &shaping, &architecture, base, nvcc)
    {
        program.target = Some(Target::of_ptx(&ptx));
        let macros = facts::macros::read(&output, &program, base, root);
        facts::add(&mut program, macros, nvcc);
    }
    Ok(program)
}
