//! Finds the flags under which a source gives the very code that a binary has, so that neither a stale source nor
//! wrong flags can pass for it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, anyhow};
use lanewise_compile::Tool;
use lanewise_ptx::{Initializer, Variable};
use object::{Object, ObjectSection};

use super::binary::{Binary, without_invented};
use super::builds::Step;
use super::search::folder_with;
use super::system_toolkits;
use crate::fatbin::{self, Entry};
use crate::nvcc::{Flags, compile};

const MAX_INCLUDE_FOLDERS: usize = 16;
/// They only allow more, so a build that lacked them gave the same code.
const LENIENT: [&str; 2] = ["--extended-lambda", "--expt-relaxed-constexpr"];
/// The usual ways in which builds differ from nvcc's defaults.
const VARIANTS: [&[&str]; 5] = [
    &["-DNDEBUG"],
    &["--use_fast_math"],
    &["-DNDEBUG", "--use_fast_math"],
    &["-std=c++20"],
    &["-std=c++20", "-DNDEBUG"],
];

/// An assertion's file name depends on where the compiler was started.
fn is_file_name(variable: &Variable) -> bool {
    let letter = |initial: &Initializer| if let Initializer::Bits(bits) = initial { *bits as u8 as char } else { '\0' };
    let text: String = variable.initial.iter().take(4096).map(letter).collect();
    let endings = [".cu", ".cuh", ".h", ".hpp", ".inl"];
    variable.name.starts_with('$') && endings.iter().any(|ending| text.trim_end_matches('\0').ends_with(ending))
}

/// What two compiles of one source have in common, whatever their line information.
fn essence_of_ptx(text: &str) -> Option<Vec<Vec<u8>>> {
    let module = lanewise_ptx::parse(text).ok()?;
    let variables = module.variables.iter().filter(|variable| !is_file_name(variable)).map(|it| format!("{it:?}"));
    let functions = module.functions.iter().flat_map(|function| {
        let instructions = function.instructions().map(|(_, instruction)| format!("{instruction:?}"));
        [function.name.clone()].into_iter().chain(instructions)
    });
    Some(variables.chain(functions).map(|text| without_invented(&text).into_bytes()).collect())
}

/// Each function's machine code, and the variables' first values.
fn essence_of_cubin(bytes: &[u8]) -> Option<Vec<Vec<u8>>> {
    let file = object::File::parse(bytes).ok()?;
    let sections = file.sections().filter_map(|section| {
        let name = section.name().ok().filter(|name| name.starts_with(".text.") || *name == ".nv.constant3")?;
        Some([without_invented(name).as_bytes(), section.data().ok()?].concat())
    });
    let mut essence: Vec<Vec<u8>> = sections.collect();
    essence.sort();
    Some(essence)
}

fn essence_of(bytes: &[u8], is_ptx: bool) -> Option<Vec<Vec<u8>>> {
    if is_ptx { essence_of_ptx(String::from_utf8_lossy(bytes).trim_end_matches('\0')) } else { essence_of_cubin(bytes) }
}

/// The `-I` options without which the preprocessor stops.
pub fn include_folders(source: &Path, nvcc: &Tool) -> Result<Vec<String>> {
    let mut options = Vec::new();
    while options.len() < MAX_INCLUDE_FOLDERS {
        let mut command = Command::new(&nvcc.path);
        command.env("LC_ALL", "C").args(["-E", "-o", "/dev/null"]).args(LENIENT).args(&options).arg(source);
        let Err(log) = compile(&mut command).map_err(|log| format!("{log:#}")) else { break };
        let missing = log
            .lines()
            .find_map(|line| line.split_once("fatal error: ")?.1.strip_suffix(": No such file or directory"));
        let Some(header) = missing else { break };
        let folder =
            folder_with(header, source).with_context(|| format!("it includes {header}, which is not near it"))?;
        options.push(format!("-I{}", folder.display()));
    }
    Ok(options)
}

/// The flags that a source is first tried with.
pub fn plainest_flags(binary: &Binary, include_folders: &[String], capability: u32) -> Vec<String> {
    let images = fatbin::images(binary.fat_binaries(), capability);
    let architecture = images.first().map(|image| format!("-arch={}", image.target()));
    architecture.into_iter().chain(LENIENT.map(String::from)).chain(include_folders.iter().cloned()).collect()
}

/// lanewise's own nvcc need not be the one that built the program, so each other release on this machine is tried too.
fn compilers(own: &Tool) -> Vec<PathBuf> {
    let on_path = std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).collect::<Vec<_>>();
    let folders = on_path.into_iter().chain(system_toolkits().map(|toolkit| toolkit.join("bin")));
    let paths = folders.map(|folder| folder.join("nvcc")).filter(|path| path.is_file()).chain([own.path.clone()]);
    let mut versions = BTreeSet::new();
    paths
        .filter(|path| compile(Command::new(path).arg("--version")).is_ok_and(|version| versions.insert(version)))
        .collect()
}

/// The code that a binary has for each of its sources.
struct Code(Vec<Vec<Vec<u8>>>);

impl Code {
    fn of(binary: &Binary, capability: u32) -> Self {
        let images = fatbin::images(binary.fat_binaries(), capability);
        Self(images.iter().filter_map(|image| essence_of(&image.bytes().ok()?, image.is_ptx())).collect())
    }
}

/// The error says what is wrong with the source, in words that follow its name.
pub fn confirmed_flags(
    source: &Path,
    plainest: &[String],
    binary: &Binary,
    capability: u32,
    nvcc: &Tool,
) -> Result<Flags> {
    let is_ptx = fatbin::images(binary.fat_binaries(), capability).first().is_some_and(Entry::is_ptx);
    let theirs = Code::of(binary, capability);
    let compilers = compilers(nvcc);
    let gives_it = |words: &[String], compiler: &Path| {
        let output = tempfile::NamedTempFile::new()?;
        let mut command = Command::new(compiler);
        compile(
            command
                .args([if is_ptx { "-ptx" } else { "-cubin" }, "-w", "-o"])
                .arg(output.path())
                .args(words)
                .arg(source),
        )?;
        Ok(essence_of(&std::fs::read(&output)?, is_ptx).is_some_and(|ours| theirs.0.contains(&ours)))
    };
    let attempt = |variant: &[&str]| {
        let words: Vec<String> = plainest.iter().cloned().chain(variant.iter().map(|&word| word.to_owned())).collect();
        let outcomes =
            compilers.iter().map(|compiler| gives_it(&words, compiler).map(|gives| gives.then(|| Flags::read(&words))));
        best(outcomes)
    };
    let outcome = match attempt(&[]) {
        Ok(Some(flags)) => return Ok(flags),
        plain => std::thread::scope(|scope| {
            let others = VARIANTS.map(|variant| scope.spawn(|| attempt(variant)));
            best([plain].into_iter().chain(others.map(|thread| thread.join().expect("a compile does not panic"))))
        }),
    };
    let flags = outcome.map_err(|log| anyhow!("does not compile without its build's flags:\n{log:#}"))?;
    flags.context("does not give the program's code: it has changed, or needs other flags or an nvcc that is not here")
}

/// The first match, or else a mismatch, or else the first failure to compile.
fn best(outcomes: impl Iterator<Item = Result<Option<Flags>>>) -> Result<Option<Flags>> {
    let mut best = None;
    for outcome in outcomes {
        match outcome {
            Ok(Some(flags)) => return Ok(Some(flags)),
            Ok(None) => best = Some(Ok(None)),
            Err(log) => drop(best.get_or_insert(Err(log))),
        }
    }
    best.unwrap_or(Ok(None))
}

/// Whether a recorded command still gives the binary's code. `None` where that cannot be told.
pub fn still_gives(step: &Step, binary: &Binary, capability: u32, nvcc: &Tool) -> Option<bool> {
    // Linking changes relocatable code.
    let folder = tempfile::tempdir().ok().filter(|_| !step.flags.is_relocatable)?;
    let object = folder.path().join("again.o");
    let mut command = Command::new(step.compiler.as_ref().unwrap_or(&nvcc.path));
    compile(
        command.current_dir(&step.folder).args(&step.flags.original).arg("-c").arg(&step.source).arg("-o").arg(&object),
    )
    .ok()?;
    let ours = Code::of(&Binary::open(&object)?, capability).0.pop()?;
    Some(Code::of(binary, capability).0.contains(&ours))
}
