//! OpenCL C, through clang 22. Builtins stay as calls, for the engine to supply.

use crate::frontend::{Frontend, OUTPUT, Recipe};
use crate::options::{Word, words};
use crate::{Error, Progress, Target, Tool, Unit};

const FLAGS: &str = "-x cl -cl-std=CL1.2 -target nvptx64-unknown-nvidiacl -march=sm_90 -O0 -g -fno-dwarf-directory-asm -S \
    -Xclang -target-feature -Xclang +ptx78 \
    -Xclang -cl-ext=+cl_khr_fp16,+cl_khr_int64_base_atomics,+cl_khr_int64_extended_atomics";

pub(crate) struct Clang;

impl Frontend for Clang {
    fn recipe(&self, unit: &Unit, _: &Target) -> Result<Recipe, Error> {
        let mut arguments: Vec<String> = FLAGS.split(' ').map(str::to_owned).collect();
        let mut words = words(&unit.options)?.into_iter();
        while let Some(word) = words.next() {
            match word {
                Word::Other(option) if option == "-g" => {}
                Word::Other(option) if option == "-s" => drop(words.next()),
                Word::Other(option) if option.starts_with("-cl-") => arguments.push(option),
                Word::Other(option) => return Err(Error::Invalid(format!("the option `{option}` is not allowed"))),
                common => arguments.extend(common.for_preprocessor()?),
            }
        }
        arguments.extend(["-I.".into(), "-o".into(), OUTPUT.into(), unit.main.clone()]);
        Ok(Recipe { arguments, ..Recipe::default() })
    }

    fn find(&self) -> Result<Option<Tool>, Error> {
        let tool = |path| Tool { name: "clang".into(), version: "22".into(), path, folders: Vec::new() };
        Ok(which::which("clang-22").ok().map(tool))
    }

    fn install(&self, _: Progress) -> Result<Tool, Error> {
        Err(Error::Unavailable("clang 22 was not found\nhelp: install your system's clang-22 package".into()))
    }
}
