//! nvcc's command line. nvcc starts its stages through a shell, so no free text of the user's is ever on it.

use lanewise_program::options::{Word, words};

use super::release::Release;
use crate::frontend::{OUTPUT, Recipe, SUPPORT_FOLDER};
use crate::options::for_preprocessor;
use crate::{Error, Target, Tool, Unit};

/// PTX for this runs on every later GPU, and the simulator behaves as it does.
const DEFAULT_ARCHITECTURE: u32 = 90;
const OLDEST_ARCHITECTURE: u32 = 75;
const PREPROCESSOR_FILE: &str = "preprocessor-options";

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

pub fn nvcc_debug_flags(nvcc: &Tool) -> &'static [&'static str] {
    if Release::of(nvcc) < Release(12, 8) { &OLDER_DEBUG_FLAGS } else { &DEBUG_FLAGS }
}

/// Names are without their leading dashes.
const SWITCHES: &[&str] = &[
    "use_fast_math",
    "expt-relaxed-constexpr",
    "expt-extended-lambda",
    "extended-lambda",
    "restrict",
    "w",
    "disable-warnings",
];
const BOOLEANS: &[&str] = &["ftz", "prec-div", "prec-sqrt", "fmad"];
/// These say nothing of what the kernel computes, so a build's own command line can be pasted in.
const IGNORED: &[&str] = &[
    "c",
    "g",
    "G",
    "debug",
    "device-debug",
    "lineinfo",
    "generate-line-info",
    "m64",
    "ptx",
    "dc",
    "dlto",
    "shared",
    "O0",
    "O1",
    "O2",
    "O3",
    "Wall",
    "Wextra",
    "fPIC",
    "pthread",
    "res-usage",
    "resource-usage",
    "no-compress",
    "forward-unknown-to-host-compiler",
    "Wno-deprecated-gpu-targets",
    "allow-unsupported-compiler",
    "extra-device-vectorization",
];
const IGNORED_WITH_VALUE: &[&str] = &[
    "Xcompiler",
    "compiler-options",
    "Xptxas",
    "ptxas-options",
    "Xlinker",
    "Xcudafe",
    "Xfatbin",
    "maxrregcount",
    "rdc",
    "relocatable-device-code",
    "code",
    "gpu-code",
    "O",
    "optimize",
    "t",
    "threads",
    "x",
    "cudart",
    "default-stream",
    "Werror",
    "diag-suppress",
    "l",
    "L",
    "dopt",
];

pub(super) fn recipe(unit: &Unit, target: &Target) -> Result<Recipe, Error> {
    let (mut standard, mut named_architecture) = (17, None);
    let (mut passed, mut preprocessor) = (Vec::new(), Vec::new());
    let mut words = words(&unit.options)?.into_iter();
    while let Some(word) = words.next() {
        let Word::Other(option) = word else {
            preprocessor.extend(for_preprocessor(word)?);
            continue;
        };
        let refused = || {
            Error::Invalid(format!(
                "the option `{option}` is not allowed\nhelp: CUDA kernels take -D, -U, -I, -include, -std, -arch, --{}",
                [SWITCHES[..5].join(", --"), BOOLEANS.join(", --")].join(", --")
            ))
        };
        let bare = option.strip_prefix('-').ok_or_else(refused)?.trim_start_matches('-');
        let (name, joined) = bare.split_once('=').map_or((bare, None), |(name, value)| (name, Some(value)));
        let mut value = || {
            let value = joined.map(str::to_owned).or_else(|| words.next().map(|word| word.spelled().concat()));
            value.ok_or_else(|| Error::Invalid(format!("the option `{option}` needs a value")))
        };
        match name {
            "std" => {
                standard = match value()?.as_str() {
                    // The toolkit's own headers need C++17.
                    "c++03" | "c++11" | "c++14" | "c++17" => 17,
                    "c++20" => 20,
                    other => return Err(Error::Invalid(format!("nvcc has no standard `{other}`: use c++17 or c++20"))),
                }
            }
            "arch" | "gpu-architecture" | "gencode" | "generate-code" => {
                named_architecture = named_architecture.max(architecture_in(&value()?));
            }
            _ if BOOLEANS.contains(&name) => match value()?.as_str() {
                "true" | "1" => passed.push(format!("--{name}=true")),
                "false" | "0" => passed.push(format!("--{name}=false")),
                _ => return Err(Error::Invalid(format!("the option `--{name}` is either true or false"))),
            },
            _ if SWITCHES.contains(&bare) => passed.push(option.clone()),
            _ if IGNORED_WITH_VALUE.contains(&name) => drop(value()?),
            _ if IGNORED.contains(&bare) || (!option.starts_with("--") && bare.starts_with(['l', 'L'])) => {}
            _ => return Err(refused()),
        }
    }

    let newest = target.compute_capability.unwrap_or(u32::MAX);
    let (number, suffix) = named_architecture.unwrap_or((DEFAULT_ARCHITECTURE, ""));
    let architecture = match number.min(newest).max(OLDEST_ARCHITECTURE) {
        same if same == number => format!("{number}{suffix}"),
        other => other.to_string(),
    };
    let fixed = ["-x", "cu", "-ptx", "--expt-relaxed-constexpr", "--extended-lambda"];
    let mut arguments: Vec<String> = fixed.map(str::to_owned).into();
    arguments.extend([format!("-std=c++{standard}"), format!("-arch=compute_{architecture}")]);
    arguments.extend(passed);
    arguments.extend(["-Xcompiler".into(), format!("@{SUPPORT_FOLDER}/{PREPROCESSOR_FILE}")]);
    arguments.extend(["-o".into(), OUTPUT.into(), unit.main.clone()]);

    preprocessor.push("-I.".into());
    let quoted = preprocessor.iter().map(|word| format!("\"{}\"\n", word.replace('\\', "\\\\").replace('"', "\\\"")));
    Ok(Recipe { arguments, files: [(PREPROCESSOR_FILE.into(), quoted.collect())].into(), revision: 2 })
}

/// The first of `sm_90a` or `compute_80` in an option's value. `native` and `all` name none.
fn architecture_in(value: &str) -> Option<(u32, &'static str)> {
    let rest = value.split_once('_')?.1;
    let (digits, rest) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit()).unwrap_or(rest.len()));
    Some((digits.parse().ok()?, ["a", "f"].into_iter().find(|&suffix| rest.starts_with(suffix)).unwrap_or("")))
}
