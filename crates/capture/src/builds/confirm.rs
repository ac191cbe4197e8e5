//! Finds the flags under which a source gives the very code that a binary has, so that neither a stale source nor
//! wrong flags can pass for it.

use std::collections::BTreeSet;
use std::fmt::{self, Display, Formatter};
use std::path::{Path, PathBuf};
use std::process::Command;

use lanewise_compile::Tool;
use lanewise_ptx::{Initializer, Variable};
use object::{Object, ObjectSection};

use super::binary::{Binary, without_invented};
use super::fatbin::{self, Entry};
use super::records::Step;
use super::search::{definitions_near, folder_with};
use super::tools::{compile, system_toolkits};

const MAX_INCLUDE_FOLDERS: usize = 16;
const ATTEMPTS_AT_ONCE: usize = 5;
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

/// Why a source is not the one that a binary was made from. Its words follow the source's name.
#[derive(Clone, Debug)]
pub enum Mismatch {
    LacksHeader(String),
    /// With the compiler's words.
    DoesNotCompile(String),
    LaunchesKernels,
    OtherCode,
}

impl Display for Mismatch {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Self::LacksHeader(header) => {
                write!(f, "cannot be compiled, since it includes {header}, which is not near it")
            }
            Self::DoesNotCompile(log) => write!(f, "does not compile without its build's flags:\n{log}"),
            Self::LaunchesKernels => {
                write!(f, "launches kernels from kernels, and lanewise has no dynamic parallelism")
            }
            Self::OtherCode => write!(
                f,
                "does not give the program's code: it has changed, or needs other flags or an nvcc that is not here"
            ),
        }
    }
}

impl Mismatch {
    fn of_failure(log: impl Display) -> Self {
        let log = log.to_string();
        if log.contains("requires separate compilation") { Self::LaunchesKernels } else { Self::DoesNotCompile(log) }
    }
}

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
    let variables =
        module.variables.iter().filter(|variable| !is_file_name(variable)).map(|variable| format!("{variable:?}"));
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
pub fn include_folders(source: &Path, nvcc: &Tool) -> Result<Vec<String>, Mismatch> {
    let mut options = Vec::new();
    while options.len() < MAX_INCLUDE_FOLDERS {
        let mut command = Command::new(&nvcc.path);
        command.env("LC_ALL", "C").args(["-E", "-o", "/dev/null"]).args(LENIENT).args(&options).arg(source);
        let Err(log) = compile(&mut command).map_err(|log| format!("{log:#}")) else { break };
        let missing = log
            .lines()
            .find_map(|line| line.split_once("fatal error: ")?.1.strip_suffix(": No such file or directory"));
        let Some(header) = missing else { break };
        let folder = folder_with(header, source).ok_or_else(|| Mismatch::LacksHeader(header.to_owned()))?;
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
fn compilers(nvcc: &Tool) -> Vec<PathBuf> {
    let on_path = std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).collect::<Vec<_>>();
    let folders = on_path.into_iter().chain(system_toolkits().map(|toolkit| toolkit.join("bin")));
    let paths = folders.map(|folder| folder.join("nvcc")).filter(|path| path.is_file()).chain([nvcc.path.clone()]);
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

/// nvcc's temporary files go into `scratch`.
pub fn confirmed_flags(
    source: &Path,
    plainest: &[String],
    binary: &Binary,
    capability: u32,
    nvcc: &Tool,
    scratch: &Path,
) -> Result<Vec<String>, Mismatch> {
    let is_ptx = fatbin::images(binary.fat_binaries(), capability).first().is_some_and(Entry::is_ptx);
    let theirs = Code::of(binary, capability);
    let compilers = compilers(nvcc);
    let attempt_with = |words: &[String], compiler: &Path| {
        let output = tempfile::NamedTempFile::new_in(scratch).map_err(Mismatch::of_failure)?;
        let mut command = Command::new(compiler);
        command.env("TMPDIR", scratch).args([if is_ptx { "-ptx" } else { "-cubin" }, "-w", "-o"]).arg(output.path());
        compile(command.args(words).arg(source)).map_err(Mismatch::of_failure)?;
        let ours = essence_of(&std::fs::read(&output).map_err(Mismatch::of_failure)?, is_ptx);
        if ours.is_some_and(|ours| theirs.0.contains(&ours)) { Ok(words.to_vec()) } else { Err(Mismatch::OtherCode) }
    };
    let attempt = |variant: &[String]| {
        let words = [plainest, variant].concat();
        best(compilers.iter().map(|compiler| attempt_with(&words, compiler)))
    };
    let plain = attempt(&[]);
    if matches!(plain, Ok(_) | Err(Mismatch::LaunchesKernels)) {
        return plain;
    }
    let variants = variants_for(source);
    let rounds = variants.chunks(ATTEMPTS_AT_ONCE).map(|round| {
        std::thread::scope(|scope| {
            let threads = Vec::from_iter(round.iter().map(|variant| scope.spawn(|| attempt(variant))));
            best(threads.into_iter().map(|thread| thread.join().expect("a compile does not panic")))
        })
    });
    best([plain].into_iter().chain(rounds))
}

/// The usual ones, alone and with the macros that a build file nearby defines.
fn variants_for(source: &Path) -> Vec<Vec<String>> {
    let usual = VARIANTS.map(|variant| Vec::from_iter(variant.iter().map(|&word| word.to_owned())));
    let mut variants = usual.to_vec();
    for definitions in definitions_near(source) {
        variants.push(definitions.clone());
        variants.extend(usual[..2].iter().map(|variant| [&definitions[..], variant].concat()));
    }
    variants
}

/// The first match. Failing that, a compile that gave other code says more than one that failed.
fn best(outcomes: impl Iterator<Item = Result<Vec<String>, Mismatch>>) -> Result<Vec<String>, Mismatch> {
    let mut closest = None;
    for outcome in outcomes {
        match outcome {
            Ok(flags) => return Ok(flags),
            Err(Mismatch::OtherCode) => closest = Some(Mismatch::OtherCode),
            Err(mismatch) => drop(closest.get_or_insert(mismatch)),
        }
    }
    Err(closest.unwrap_or(Mismatch::OtherCode))
}

/// Whether a recorded command still gives the binary's code. `None` where that cannot be told.
pub fn still_gives(step: &Step, binary: &Binary, capability: u32, nvcc: &Tool) -> Option<bool> {
    // Linking changes relocatable code.
    let folder = tempfile::tempdir().ok().filter(|_| !step.options.is_relocatable())?;
    let object = folder.path().join("again.o");
    let mut command = Command::new(step.compiler.as_ref().unwrap_or(&nvcc.path));
    command.current_dir(&step.folder).args(step.options.without_output());
    compile(command.arg("-c").arg(&step.source).arg("-o").arg(&object)).ok()?;
    let ours = Code::of(&Binary::open(&object)?, capability).0.pop()?;
    Some(Code::of(binary, capability).0.contains(&ours))
}
