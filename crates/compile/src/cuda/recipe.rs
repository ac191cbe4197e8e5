//! nvcc's command line for a unit. nvcc starts its stages through a shell, so no free text of the user's is ever on it.

use lanewise_program::options::{Word, words};

use super::compiler::{CALLS_FILE, KEEP_CALLS};
use super::options::{NvccOption, NvccOptions, Role};
use crate::sources::preprocessor::for_preprocessor;
use crate::sources::unit::SUPPORT_FOLDER;
use crate::workspace::{OUTPUT, Recipe};
use crate::{Error, Target, Unit};

const PREPROCESSOR_FILE: &str = "preprocessor-options";

fn refusal(option: &NvccOption) -> Error {
    Error::Invalid(format!(
        "the option `{}` is not allowed\nhelp: CUDA kernels take -D, -U, -I, -include, -std, -arch, --use_fast_math, \
         --expt-relaxed-constexpr, --extended-lambda, --restrict, --ftz, --prec-div, --prec-sqrt, --fmad",
        option.words[0]
    ))
}

fn standard_in(value: &str) -> Result<u32, Error> {
    match value {
        // The toolkit's own headers need C++17.
        "c++03" | "c++11" | "c++14" | "c++17" => Ok(17),
        "c++20" => Ok(20),
        other => Err(Error::Invalid(format!("nvcc has no standard `{other}`: use c++17 or c++20"))),
    }
}

pub(super) fn recipe(unit: &Unit, target: &Target) -> Result<Recipe, Error> {
    let given: Vec<String> = words(&unit.options)?.into_iter().flat_map(Word::spelled).collect();
    let options = NvccOptions::read(&given);
    let mut standard = 17;
    let mut passed = Vec::new();
    let mut preprocessor = vec!["-include".to_owned(), format!("./{SUPPORT_FOLDER}/{CALLS_FILE}")];
    for option @ NvccOption { role, name, .. } in &options.0 {
        match (role, option.value.as_deref()) {
            (Role::File | Role::Other, _) => return Err(refusal(option)),
            (Role::Output, _) if option.takes_value => return Err(refusal(option)),
            (_, None) if option.takes_value => {
                return Err(Error::Invalid(format!("the option `{}` needs a value", option.words[0])));
            }
            (Role::Standard, value) => standard = standard_in(value.unwrap_or_default())?,
            (Role::Arithmetic, Some("true" | "1")) => passed.push(format!("--{name}=true")),
            (Role::Arithmetic, Some("false" | "0")) => passed.push(format!("--{name}=false")),
            (Role::Arithmetic, Some(_)) => {
                return Err(Error::Invalid(format!("the option `--{name}` is either true or false")));
            }
            (Role::Arithmetic | Role::Leniency, _) => passed.push(format!("-{name}")),
            // These say nothing more of what the kernel computes, so a build's own command line can be pasted in.
            (Role::Preprocessor | Role::Architecture | Role::Output | Role::Tuning | Role::Host, _) => {}
        }
        for word in option.for_preprocessor()? {
            preprocessor.extend(for_preprocessor(word)?);
        }
    }

    let architecture = options.architecture_for(target.compute_capability);
    let fixed = ["-x", "cu", "-ptx", "--expt-relaxed-constexpr", "--extended-lambda"];
    let mut arguments: Vec<String> = fixed.map(str::to_owned).into();
    arguments.extend([format!("-std=c++{standard}"), format!("-arch=compute_{architecture}")]);
    arguments.extend(passed);
    arguments.extend(["-Xcompiler".into(), format!("@{SUPPORT_FOLDER}/{PREPROCESSOR_FILE}")]);
    arguments.extend(["-o".into(), OUTPUT.into(), unit.main.clone()]);

    preprocessor.push("-I.".into());
    let quoted = preprocessor.iter().map(|word| format!("\"{}\"\n", word.replace('\\', "\\\\").replace('"', "\\\"")));
    let files = [(PREPROCESSOR_FILE.into(), quoted.collect()), (CALLS_FILE.into(), KEEP_CALLS.into())];
    Ok(Recipe { arguments, files: files.into(), revision: 2 })
}
