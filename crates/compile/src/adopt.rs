//! Makes a program of PTX that was compiled where its sources lie, as part of an application.

use std::path::Path;
use std::process::Command;

use lanewise_program::options::{Word, words};
use lanewise_program::{Language, Program, Target};

use crate::cache::Entry;
use crate::cuda::graph_calls;
use crate::sources::includes::is_installed_package;
use crate::sources::program::assemble;
use crate::{Error, NvccOptions, Tool, Unit, facts, texture};

/// How a file of an application is compiled.
#[derive(Clone, Copy)]
pub struct Build<'a> {
    pub main: &'a Path,
    /// `None` where nobody knows them.
    pub options: Option<&'a NvccOptions>,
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

/// What the preprocessor makes of the sources where they lie, with every header that the build had.
fn preprocessed(mut nvcc: Command, main: &Path) -> Option<String> {
    let output = nvcc.args(["-E", "-Xcompiler", "-dD"]).arg(main).output().ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).into_owned())
}

fn ptx_of(mut nvcc: Command, main: &Path, scratch: &Path) -> Result<String, Error> {
    let file = tempfile::NamedTempFile::new_in(scratch).map_err(Error::while_trying("make a temporary file"))?;
    let output = nvcc.args(["-ptx", "-o"]).arg(file.path()).arg(main).output();
    let output = output.map_err(Error::while_trying("run nvcc"))?;
    if !output.status.success() {
        let log = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        return Err(Error::rejected(if log.is_empty() { format!("nvcc ended with {}", output.status) } else { log }));
    }
    let ptx = std::fs::read(&file).map_err(Error::while_trying("read nvcc's output"))?;
    Ok(String::from_utf8_lossy(&ptx).into_owned())
}

/// Compiles one file with debug information. The cache keeps each command's latest PTX, which serves while the
/// preprocessor's output stays the same. nvcc's temporary files go into `scratch`.
pub fn compile_in_place(
    main: &Path,
    options: &NvccOptions,
    base: &Path,
    nvcc: &Tool,
    capability: u32,
    scratch: &Path,
) -> Result<Program, Error> {
    let command = || {
        let mut command = options.debug_command(nvcc, Some(capability), base);
        command.args(options.is_relocatable().then_some("-rdc=true")).env("TMPDIR", scratch);
        command
    };
    let arguments = Vec::from_iter(command().get_args().map(ToOwned::to_owned));
    let settings = ["NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS"].map(std::env::var_os);
    let entry = Entry::new("in-place", &(&nvcc.version, base.as_os_str(), main.as_os_str(), arguments, settings));
    let mark_of = |text: &str| format!("// {}\n", blake3::hash(text.as_bytes()));

    let (ptx, text) = match entry.read().and_then(|bytes| String::from_utf8(bytes).ok()) {
        Some(kept) => {
            let text = preprocessed(command(), main);
            match text.as_deref().and_then(|text| kept.strip_prefix(&mark_of(text))) {
                Some(ptx) => (ptx.to_owned(), text),
                None => (ptx_of(command(), main, scratch)?, text),
            }
        }
        None => std::thread::scope(|scope| {
            let preprocessing = scope.spawn(|| preprocessed(command(), main));
            Ok::<_, Error>((
                ptx_of(command(), main, scratch)?,
                preprocessing.join().expect("running nvcc does not panic"),
            ))
        })?,
    };
    if let Some(text) = &text {
        entry.write((mark_of(text) + &ptx).as_bytes());
    }
    program_of(ptx, Build { main, options: Some(options), base, nvcc: Some(nvcc) }, text)
}

pub fn adopt(ptx: String, build: Build) -> Result<Program, Error> {
    let capability = Target::of_ptx(&ptx).compute_capability;
    let command = build.options.zip(build.nvcc).map(|(options, nvcc)| {
        let mut command = options.clone().without_files().debug_command(nvcc, capability, build.base);
        command.args(options.is_relocatable().then_some("-rdc=true"));
        command
    });
    program_of(ptx, build, command.and_then(|command| preprocessed(command, build.main)))
}

fn program_of(ptx: String, build: Build, preprocessed: Option<String>) -> Result<Program, Error> {
    let Build { main, base, nvcc, .. } = build;
    let mut shaping = words(&build.options.map(NvccOptions::shaping).transpose()?.unwrap_or_default())?;
    shaping.retain(|word| !matches!(word, Word::IncludeFolder(folder) if is_installed(&base.join(folder), nvcc)));
    let mut options: Vec<String> = shaping.into_iter().flat_map(Word::spelled).collect();
    let architecture = ptx.lines().find_map(|line| line.strip_prefix(".target ")?.split(',').next());
    options.push(format!("-arch={}", architecture.unwrap_or_default().trim()));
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
    let mut program = assemble(&unit, &ptx, root, None);
    for file in &mut program.files[unit.files.len()..] {
        file.is_user = !is_installed(&root.join(&file.path), nvcc);
        file.is_source = file.is_user && !file.path.starts_with('/');
    }
    if let Some((nvcc, output)) = nvcc.zip(preprocessed) {
        program.target = Some(Target::of_ptx(&ptx));
        let macros = facts::macros::read(&output, &program, base, root);
        facts::add(&mut program, macros, nvcc);
    }
    Ok(program)
}
