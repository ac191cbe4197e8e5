//! Turns the flags of any nvcc build into those of a debuggable one, for a single architecture.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail};
use lanewise_compile::{Tool, nvcc_debug_flags};

use crate::is_source;

const DEFAULT_ARCHITECTURE: u32 = 90;
const OLDEST_ARCHITECTURE: u32 = 75;

/// They choose what is written or optimised, which lanewise decides. Names are without their leading dashes.
const DROPPED: &str = "c compile G device-debug lineinfo generate-line-info dlto run ptx cubin MD MMD MP lcudart \
    lcudart_static lcudadevrt lcuda lnvToolsExt generate-dependencies-with-compile \
    generate-nonsystem-dependencies-with-compile no-compress keep";
const DROPPED_WITH_VALUE: &str = "MF MT dependency-output dependency-target-name code gpu-code cudart cudadevrt dopt \
    Xfatbin fatbin-options compress-mode Werror Xptxas ptxas-options maxrregcount split-compile Ofc Ofast-compile";

const ABOUT_OUTPUT: &str = "c compile o output-file run ptx cubin keep MD MMD MP MF MT dependency-output \
    dependency-target-name generate-dependencies-with-compile generate-nonsystem-dependencies-with-compile";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Flags {
    pub passed: Vec<String>,
    /// All that was given, but for sources and for the options that say what is written where.
    pub original: Vec<String>,
    /// The `.cu` files.
    pub sources: Vec<PathBuf>,
    pub output: Option<PathBuf>,
    /// Whether device code may call into other files.
    pub is_relocatable: bool,
    /// Each with its suffix, as in `(90, "a")`.
    architectures: Vec<(u32, String)>,
}

impl Flags {
    pub fn read(given: &[String]) -> Self {
        let mut flags = Self::default();
        let mut words = given.iter();
        while let Some(word) = words.next() {
            let from_word = given.len() - words.len() - 1;
            let bare = word.trim_start_matches('-');
            let (name, joined) = bare.split_once('=').map_or((bare, None), |(name, value)| (name, Some(value)));
            let mut value = || joined.or_else(|| words.next().map(String::as_str)).unwrap_or_default();
            let is_in = |names: &str| names.split(' ').any(|own| own == name);
            match name {
                _ if bare == word && word.ends_with(".cu") => flags.sources.push(word.into()),
                _ if bare == word => flags.passed.push(word.clone()),
                "o" | "output-file" => flags.output = Some(value().into()),
                "arch" | "gpu-architecture" | "gencode" | "generate-code" => {
                    flags.architectures.extend(architecture_in(value()))
                }
                "rdc" | "relocatable-device-code" => flags.is_relocatable = value() == "true",
                "dc" | "device-c" => flags.is_relocatable = true,
                // Its value may look like one of nvcc's own options.
                "Xcompiler" | "compiler-options" | "Xlinker" | "linker-options" | "Xcudafe" => {
                    flags.passed.extend([word.split('=').next().unwrap_or(word).to_owned(), value().to_owned()])
                }
                _ if is_in(DROPPED_WITH_VALUE) => drop(value()),
                _ if is_in(DROPPED) => {}
                _ => flags.passed.push(word.clone()),
            }
            if !(if bare == word { word.ends_with(".cu") } else { is_in(ABOUT_OUTPUT) }) {
                flags.original.extend_from_slice(&given[from_word..given.len() - words.len()]);
            }
        }
        flags
    }

    /// With those of other endings, where `-x cu` makes them CUDA.
    pub fn cuda_sources(&self) -> Vec<PathBuf> {
        let is_all_cuda = self.passed.windows(2).any(|pair| pair == ["-x", "cu"]);
        let others = self.passed.iter().filter(|word| is_all_cuda && is_source(word)).map(PathBuf::from);
        self.sources.iter().cloned().chain(others).collect()
    }

    /// For compiling one file of a command that has several, and may link them.
    pub fn without_other_files(mut self) -> Self {
        let is_linked =
            |word: &str| !word.starts_with('-') && [".c", ".o", ".a", ".so"].iter().any(|it| word.ends_with(it));
        for words in [&mut self.passed, &mut self.original] {
            words.retain(|word| !is_source(word) && !is_linked(word));
        }
        self
    }

    /// The newest that the build names and the device has, as the driver would choose.
    pub fn architecture(&self, capability: Option<u32>) -> (u32, &str) {
        let fitting = self.architectures.iter().filter(|(number, _)| *number <= capability.unwrap_or(u32::MAX));
        match fitting.max() {
            Some((number, _)) if *number < OLDEST_ARCHITECTURE => (OLDEST_ARCHITECTURE, ""),
            Some((number, suffix)) => (*number, suffix),
            None => (capability.unwrap_or(u32::MAX).clamp(OLDEST_ARCHITECTURE, DEFAULT_ARCHITECTURE), ""),
        }
    }

    /// The newest architecture that it names, as one flag.
    pub fn architecture_flag(&self) -> Option<String> {
        self.architectures.iter().max().map(|(number, suffix)| format!("-arch=sm_{number}{suffix}"))
    }

    pub fn command(&self, nvcc: &Tool, capability: Option<u32>, folder: &Path) -> Command {
        let (mut command, (number, suffix)) = (Command::new(&nvcc.path), self.architecture(capability));
        command.current_dir(folder).env("PWD", folder.canonicalize().unwrap_or(folder.into()));
        command
            .args(nvcc_debug_flags(nvcc))
            .arg(format!("-arch=compute_{number}{suffix}"))
            .args(self.passed.iter().filter(|word| !word.starts_with("--library-folder=")));
        command
    }
}

/// The first of `sm_90a` or `compute_80` in an option's value.
fn architecture_in(value: &str) -> Option<(u32, String)> {
    let rest = value.split_once('_')?.1;
    let (digits, rest) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit()).unwrap_or(rest.len()));
    Some((digits.parse().ok()?, rest.chars().take_while(char::is_ascii_lowercase).collect()))
}

/// Gives the compiler's warnings. The error is all that it said.
pub fn compile(command: &mut Command) -> Result<String> {
    let name = command.get_program().to_string_lossy().into_owned();
    let output = command.output().with_context(|| format!("cannot run {name}"))?;
    let log = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).trim_end().to_owned();
    if !output.status.success() {
        bail!("{}", if log.is_empty() { format!("{name} ended with {}", output.status) } else { log });
    }
    Ok(log)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_release_build_keeps_only_what_shapes_the_code() {
        let line = "-forward-unknown-to-host-compiler -DN=4 -I inc -O3 --generate-code=arch=compute_80,code=[compute_80,sm_80] \
            -gencode arch=compute_90a,code=sm_90a -Xcompiler -c -Xcompiler=-fPIC -MD -MT k.o -MF k.o.d -x cu -c k.cu -o k.o";
        let flags = Flags::read(&line.split_whitespace().map(String::from).collect::<Vec<_>>());
        let passed = "-forward-unknown-to-host-compiler -DN=4 -I inc -O3 -Xcompiler -c -Xcompiler -fPIC -x cu";
        assert_eq!(flags.passed.join(" "), passed);
        assert_eq!((&flags.sources[..], flags.output.as_deref()), (&["k.cu".into()][..], Some(Path::new("k.o"))));
        assert_eq!([Some(86), None, Some(75)].map(|it| flags.architecture(it)), [(80, ""), (90, "a"), (75, "")]);
    }
}
