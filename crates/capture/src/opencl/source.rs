//! Compiles the text that an application gave `clCreateProgramWithSource`, with its options and its headers.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use anyhow::{Result, anyhow, bail};
use lanewise_compile::{Target, Unit};
use lanewise_kernel::Compiled;
use lanewise_program::options::{Word, words};
use regex::Regex;

use crate::Host;
use crate::copy::kernel::Kernel;

/// What a text is called when no file has it.
const UNNAMED: &str = "program.cl";
const MAX_SEARCHED_FILES: usize = 2000;

#[derive(Default)]
pub struct Source {
    pub text: Vec<u8>,
    options: Vec<String>,
    /// Where the application was when it built the program.
    folder: PathBuf,
    /// Those that it gave as programs of their own.
    headers: BTreeMap<String, Vec<u8>>,
    /// Those on which the linked parts of a program differ.
    disputed_macros: Vec<String>,
    code: Option<Result<Compiled, String>>,
    kernels: HashMap<String, Arc<Kernel>>,
}

/// As drivers do: double quotes hold a word together, and single ones are a character's, as in `-DV='a'`.
fn split(options: &str) -> Vec<String> {
    static WORD: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"(?:'(?:\\.|[^'])'|\\.|"(?:\\.|[^"])*"|\S)+"#).expect("a valid pattern"));
    let unquoted = |word: &str| match word.contains('\'') {
        true => word.to_owned(),
        false => shlex::split(word).map_or_else(|| word.to_owned(), |parts| parts.concat()),
    };
    WORD.find_iter(options).map(|word| unquoted(word.as_str())).collect()
}

impl Source {
    pub fn new(text: Vec<u8>) -> Self {
        Self { text, ..Self::default() }
    }

    pub fn build(&mut self, options: &str, folder: PathBuf, headers: BTreeMap<String, Vec<u8>>) {
        let options = split(options);
        *self = Self { options, folder, headers, ..Self::new(std::mem::take(&mut self.text)) };
    }

    /// As one text that includes them all, each under its own macros.
    pub fn linked(inputs: &[&Self]) -> Self {
        if let [only] = inputs {
            let Self { text, options, folder, headers, .. } = only;
            return Self {
                options: options.clone(),
                folder: folder.clone(),
                headers: headers.clone(),
                ..Self::new(text.clone())
            };
        }
        let mut linked = Self::default();
        let mut text = String::new();
        for (input, number) in inputs.iter().zip(1..) {
            let mut names = input.defined_in_text();
            for word in words(&input.options).unwrap_or_default() {
                let Word::Define(definition) = word else {
                    linked.options.extend(word.spelled());
                    continue;
                };
                let (head, value) = definition.split_once('=').unwrap_or((&definition, "1"));
                text += &format!("#define {head} {value}\n");
                names.push(head.split('(').next().unwrap_or(head).to_owned());
                if inputs.iter().any(|other| !other.has_option(&definition)) {
                    linked.disputed_macros.extend(names.last().cloned());
                }
            }
            let name = format!("part{number}.cl");
            text += &format!("#include \"{name}\"\n");
            text.extend(names.iter().map(|name| format!("#undef {name}\n")));
            linked.headers.insert(name, input.text.clone());
            linked.headers.extend(input.headers.clone());
            linked.folder.clone_from(&input.folder);
        }
        Self { text: text.into(), ..linked }
    }

    fn has_option(&self, definition: &str) -> bool {
        words(&self.options).unwrap_or_default().contains(&Word::Define(definition.to_owned()))
    }

    fn defined_in_text(&self) -> Vec<String> {
        static DEFINE: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"(?m)^[ \t]*#[ \t]*define[ \t]+(\w+)").expect("a valid pattern"));
        DEFINE.captures_iter(&String::from_utf8_lossy(&self.text)).map(|found| found[1].to_owned()).collect()
    }

    /// In one text, a guarded header is read once, and so under one part's macros only.
    fn check_headers(&self, unit: &Unit) -> Result<()> {
        let is_part = |name: &str| name == unit.main || name.starts_with("part") && self.headers.contains_key(name);
        for (name, bytes) in unit.files.iter().filter(|(name, _)| !is_part(name)) {
            let text = String::from_utf8_lossy(bytes);
            let mut spelt = text.split(|letter: char| !letter.is_alphanumeric() && letter != '_');
            if let Some(disputed) = spelt.find(|word| self.disputed_macros.iter().any(|name| name == word)) {
                bail!("its parts were compiled with different meanings of `{disputed}`, which {name} uses");
            }
        }
        Ok(())
    }

    pub fn is_compiled(&self) -> bool {
        self.code.is_some()
    }

    /// `target` matters only the first time.
    pub fn kernel(&mut self, name: &str, target: &Target, host: &dyn Host) -> Result<Arc<Kernel>> {
        if self.code.is_none() {
            let compile = || {
                anyhow::Ok(Compiled::read(lanewise_compile::compile(&self.unit()?, target, &|line| {
                    host.progress(Some(line))
                })?)?)
            };
            self.code = Some(compile().map_err(|error| format!("lanewise cannot compile its source:\n{error:#}")));
        }
        if !self.kernels.contains_key(name) {
            let code = self.code.as_ref().expect("compiled above").as_ref().map_err(|reason| anyhow!("{reason}"))?;
            self.kernels.insert(name.to_owned(), Kernel::new(code, name)?);
        }
        Ok(self.kernels[name].clone())
    }

    /// The nearby file that the application read the text from, whose name people know it by.
    fn file(&self) -> Option<PathBuf> {
        let has_text = |path: &Path| {
            let is_near_in_size = |size: u64| size.abs_diff(self.text.len() as u64) < 1024 + size / 8;
            let plain = |text: &[u8]| String::from_utf8_lossy(text).replace('\r', "").trim_end().to_owned();
            path.metadata().is_ok_and(|metadata| metadata.is_file() && is_near_in_size(metadata.len()))
                && std::fs::read(path).is_ok_and(|text| plain(&text) == plain(&self.text))
        };
        let walk = |depth| walkdir::WalkDir::new(&self.folder).min_depth(depth).max_depth(depth);
        let paths = (1..=3).flat_map(|depth| walk(depth).into_iter().take(MAX_SEARCHED_FILES).flatten());
        paths
            .map(walkdir::DirEntry::into_path)
            .find(|path| path.extension().is_some_and(|ending| ending == "cl") && has_text(path))
    }

    fn unit(&self) -> Result<Unit> {
        // Vendors' compilers also look for headers in the working folder.
        let options = [&self.options[..], &["-I.".into()]].concat();
        let mut unit = match self.file() {
            Some(file) => Unit::read(&file, &options, &self.folder)?,
            None => {
                let scratch = tempfile::tempdir()?;
                let file = scratch.path().join(UNNAMED);
                std::fs::write(
                    &file,
                    self.headers.values().fold(self.text.clone(), |all, header| [all, header.clone()].join(&b'\n')),
                )?;
                let mut unit = Unit::read(&file, &options, &self.folder)?;
                unit.files.remove(&std::mem::replace(&mut unit.main, UNNAMED.into()));
                unit
            }
        };
        unit.files.insert(unit.main.clone(), self.text.clone());
        unit.files.extend(self.headers.clone());
        self.check_headers(&unit).map(|()| unit)
    }
}
