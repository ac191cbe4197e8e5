//! clang's command line. Takes the options that people give `clBuildProgram`, for whichever vendor.

use std::path::Path;

use lanewise_program::Program;
use lanewise_program::options::{Word, words};

use super::dialect::Dialect;
use crate::sources::preprocessor::for_preprocessor;
use crate::sources::unit::SUPPORT_FOLDER;
use crate::workspace::OUTPUT;
use crate::{Error, Unit};

pub const MACHINE: &str = "-target nvptx64-unknown-nvidiacl -march=sm_90 -Xclang -target-feature -Xclang +ptx78 -S";

/// By C99's rule a plain `inline` function has no body of its own, and with no optimisation nothing inlines it.
/// The rest are errors in recent clang that vendors' compilers let pass.
const FLAGS: &str = "-x cl -O0 -g -fno-dwarf-directory-asm -fgnu89-inline -U__NVPTX__ -U__CUDA_ARCH__ \
    -Wno-error=int-conversion -Wno-error=incompatible-pointer-types -Wno-error=implicit-int";

pub const DEVICE_HEADER: &str = "device.h";

const UNIFORM: &str = "-cl-uniform-work-group-size";
const VERSIONS: [&str; 5] = ["CL1.0", "CL1.1", "CL1.2", "CL2.0", "CL3.0"];

/// They ask for debug information or tune a vendor's optimiser. Every other `-cl-` option only allows a compiler to
/// be less exact, so leaving it out is a correct reading of it.
fn is_ignored(option: &str) -> bool {
    let prefixes = ["-cl-", "-g", "-O", "-W", "-nv-", "-ze-", "-save-temps", "-fbin-", "-fno-bin-", "-fno-alias"];
    prefixes.iter().any(|prefix| option.starts_with(prefix)) || ["", "-w", "-profiling"].contains(&option)
}

pub fn arguments(unit: &Unit, dialect: &Dialect) -> Result<Vec<String>, Error> {
    let mut arguments: Vec<String> = [MACHINE, FLAGS].join(" ").split(' ').map(str::to_owned).collect();
    arguments.extend(dialect.arguments.clone());
    arguments.extend(["-include".into(), format!("{SUPPORT_FOLDER}/{DEVICE_HEADER}")]);
    let mut version = "CL1.2".to_owned();
    let mut words = words(&unit.options)?.into_iter();
    while let Some(word) = words.next() {
        let Word::Other(option) = word else {
            arguments.extend(for_preprocessor(word)?);
            continue;
        };
        match option.as_str() {
            "-s" => drop(words.next()),
            "-cl-single-precision-constant" | UNIFORM => arguments.push(option),
            "-cl-fast-relaxed-math" => arguments.push("-D__FAST_RELAXED_MATH__".into()),
            _ if option.starts_with("-cl-std=") => version = option["-cl-std=".len()..].to_uppercase(),
            _ if is_ignored(&option) => {}
            _ => {
                return Err(Error::Invalid(format!(
                    "the option `{option}` is not allowed\nhelp: OpenCL sources take -D, -U, -I, -cl-*, -g, -s, -O and -W"
                )));
            }
        }
    }
    if !VERSIONS.contains(&version.as_str()) {
        return Err(Error::Invalid(format!("`-cl-std={version}` is not one of {}", VERSIONS.join(", "))));
    }
    arguments.extend([format!("-cl-std={version}"), "-I.".into(), "-o".into(), OUTPUT.into(), unit.main.clone()]);
    Ok(arguments)
}

/// Whether a program built with these arguments may have a range that its work-groups do not divide.
pub fn allow_uneven_groups(arguments: &[String]) -> bool {
    let has = |wanted: &str| arguments.iter().any(|argument| argument == wanted);
    (has("-cl-std=CL2.0") || has("-cl-std=CL3.0")) && !has(UNIFORM)
}

/// The source and options with which a vendor's compiler builds the program, once its files are in `folder`.
/// Macros go in the text, since vendors split their options at every space.
pub fn opencl_vendor_build(program: &Program, folder: &Path) -> Result<(String, String), Error> {
    let main = program.files.first().ok_or_else(|| Error::Invalid("the program has no source".into()))?;
    let include = |inside: &Path| format!(" -I {}", folder.join(inside).display());
    let mut options = include(Path::new(&main.name).parent().unwrap_or(folder)) + &include(folder);
    let mut source = String::new();
    for word in words(&program.options)? {
        match word {
            Word::Define(text) => {
                let (name, value) = text.split_once('=').unwrap_or((&text, "1"));
                source += &format!("#define {name} {value}\n");
            }
            Word::Undefine(name) => source += &format!("#undef {name}\n"),
            Word::Include(file) => source += &format!("#include \"{file}\"\n"),
            Word::IncludeFolder(path) if !path.starts_with('/') && !path.contains("..") => {
                options += &include(path.as_ref())
            }
            Word::Other(option) if is_portable(&option) => options += &format!(" {option}"),
            Word::IncludeFolder(_) | Word::LibraryFolder(_) | Word::Other(_) => {}
        }
    }
    Ok((format!("{source}#line 1\n{}", main.text.as_deref().unwrap_or_default()), options))
}

/// The specification's own options that change what a kernel computes.
fn is_portable(option: &str) -> bool {
    let names = "single-precision-constant denorms-are-zero fp32-correctly-rounded-divide-sqrt opt-disable mad-enable \
        no-signed-zeros unsafe-math-optimizations finite-math-only fast-relaxed-math";
    let is_version = |name: &str| name.strip_prefix("std=").is_some_and(|version| VERSIONS.contains(&version));
    option.strip_prefix("-cl-").is_some_and(|name| is_version(name) || names.split(' ').any(|known| known == name))
}
