//! What is compiled: a small tree of files that names nothing outside itself.

use std::collections::BTreeMap;
use std::path::Path;

use lanewise_program::{Language, Program};
use serde::{Deserialize, Serialize};

use crate::Error;

pub const MAX_SOURCE_BYTES: usize = 64 << 20;
pub const MAX_SOURCE_FILES: usize = 4096;
/// The folder beside the sources that holds a recipe's own files. No source may be in it.
pub(crate) const SUPPORT_FOLDER: &str = ".lanewise";
const MAX_NAME_BYTES: usize = 1024;
/// The most that file systems allow in one part of a path.
const MAX_PART_BYTES: usize = 255;

pub(crate) const ONLY_ON_THE_CLIENT: &str = "a Python kernel is built only by the command line, since a daemon never \
    runs Python\nhelp: use `lanewise debug` on its launch file, or `lanewise run -- python` on its program";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Unit {
    pub language: Language,
    /// The name of the file to compile.
    pub main: String,
    /// By relative path, with `/` between folders.
    pub files: BTreeMap<String, Vec<u8>>,
    pub options: Vec<String>,
    /// The kernel that is wanted, where that changes what is compiled.
    pub kernel: Option<String>,
}

pub fn language_of(name: &str) -> Result<Language, Error> {
    match Path::new(name).extension().and_then(|ending| ending.to_str()).map(str::to_lowercase).as_deref() {
        Some("cu" | "cuh") => Ok(Language::Cuda),
        Some("cl" | "ocl" | "clh") => Ok(Language::OpenCl),
        Some("cpp" | "cc" | "cxx") => Ok(Language::Amp),
        Some("py") => Err(Error::Invalid(ONLY_ON_THE_CLIENT.into())),
        _ => Err(Error::Invalid(format!(
            "cannot tell the language of `{name}`: name CUDA sources .cu, OpenCL sources .cl and C++ AMP sources .cpp"
        ))),
    }
}

impl Unit {
    /// The language follows from the ending of `main`.
    pub fn new(main: &str, files: BTreeMap<String, Vec<u8>>, options: Vec<String>) -> Result<Self, Error> {
        let plain = |name: &str| name.replace('\\', "/").trim_start_matches("./").to_owned();
        let files = files.into_iter().map(|(name, bytes)| (plain(&name), bytes)).collect();
        Ok(Self { language: language_of(main)?, main: plain(main), files, options, kernel: None })
    }

    pub fn single(name: &str, text: &str, options: Vec<String>) -> Result<Self, Error> {
        Self::new(name, [(name.to_owned(), text.into())].into(), options)
    }

    /// The sources of a program, ready to edit and compile again.
    pub fn of(program: &Program) -> Self {
        let sources = program.files.iter().filter(|file| file.is_source);
        Self {
            language: program.language,
            main: program.files.first().map(|file| file.name.clone()).unwrap_or_default(),
            files: sources.filter_map(|file| Some((file.name.clone(), file.text.clone()?.into_bytes()))).collect(),
            options: program.options.clone(),
            kernel: None,
        }
    }

    /// The same as the compiler last read them.
    pub(crate) fn as_compiled(program: &Program) -> Self {
        let mut unit = Self::of(program);
        let edited = program.files.iter().filter_map(|file| Some((file.name.clone(), file.edited.clone()?.into())));
        unit.files.extend(edited);
        unit
    }

    /// Whether some text is anywhere in the sources or the options.
    pub(crate) fn mentions(&self, text: &str) -> bool {
        let mut all = self.files.values().map(Vec::as_slice).chain(self.options.iter().map(String::as_bytes));
        all.any(|bytes| memchr::memmem::find(bytes, text.as_bytes()).is_some())
    }

    pub(crate) fn validate(&self) -> Result<(), Error> {
        if self.language.is_python() {
            return Err(Error::Invalid(ONLY_ON_THE_CLIENT.into()));
        }
        check_size(self.files.len(), self.files.values().map(Vec::len).sum())?;
        for name in self.files.keys() {
            check_name(name)?;
            if let Some((at, _)) = name.match_indices('/').find(|&(at, _)| self.files.contains_key(&name[..at])) {
                return Err(Error::Invalid(format!("`{}` is given both as a file and as a folder", &name[..at])));
            }
        }
        if !self.files.contains_key(&self.main) {
            let names = self.files.keys().map(|name| format!("`{name}`")).collect::<Vec<_>>().join(", ");
            return Err(Error::Invalid(format!("the source `{}` is not among the files given ({names})", self.main)));
        }
        Ok(())
    }
}

pub(crate) fn check_size(n_files: usize, bytes: usize) -> Result<(), Error> {
    if n_files > MAX_SOURCE_FILES || bytes > MAX_SOURCE_BYTES {
        return Err(Error::Invalid(format!(
            "the sources are too large: the limits are {MAX_SOURCE_FILES} files and {} MiB in all",
            MAX_SOURCE_BYTES >> 20
        )));
    }
    Ok(())
}

fn check_name(name: &str) -> Result<(), Error> {
    let reason = if name.len() > MAX_NAME_BYTES || name.split('/').any(|part| part.len() > MAX_PART_BYTES) {
        "it is too long"
    } else if name.split('/').any(|part| matches!(part, "" | "." | ".." | SUPPORT_FOLDER)) {
        "it must be a relative path that stays inside the sources' folder"
    } else if name.starts_with(['-', '@']) {
        "compilers would take it for an option"
    } else if name.contains(|c: char| c.is_control() || "$`\"\\".contains(c)) {
        // nvcc hands file names to a shell, between double quotes.
        "compilers cannot take $, `, \", \\ or a control character in it"
    } else {
        return Ok(());
    };
    Err(Error::Invalid(format!("the file name {name:.200?} cannot be used: {reason}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_stay_inside_the_folder_and_mean_nothing_to_a_shell() {
        for name in ["kernel.cu", "my kernels/flou gaussien é (2).cu"] {
            check_name(name).unwrap();
        }
        for name in ["/k.cu", "../k.cu", "a//k.cu", "$(id).cu", "`id`.cu", "-o.cu", "@k.cu", ".lanewise/k.cu", "a\n.cu"]
        {
            assert!(check_name(name).is_err(), "{name}");
        }
    }
}
