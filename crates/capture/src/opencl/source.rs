//! Compiles the text that an application gave `clCreateProgramWithSource`, with its options and its headers.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, anyhow};
use lanewise_compile::{Target, Unit};
use lanewise_kernel::Compiled;

use crate::Host;
use crate::kernel::Kernel;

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
    code: Option<Result<Compiled, String>>,
    kernels: HashMap<String, Arc<Kernel>>,
}

impl Source {
    pub fn new(text: Vec<u8>) -> Self {
        Self { text, ..Self::default() }
    }

    pub fn build(&mut self, options: &str, folder: PathBuf, headers: BTreeMap<String, Vec<u8>>) {
        let options = shlex::split(options).unwrap_or_else(|| options.split_whitespace().map(String::from).collect());
        *self = Self { options, folder, headers, ..Self::new(std::mem::take(&mut self.text)) };
    }

    /// As one text that includes them all.
    pub fn linked(inputs: &[&Self]) -> Self {
        let mut linked = Self::default();
        for (input, number) in inputs.iter().zip(1..) {
            let name = format!("part{number}.cl");
            let text = if inputs.len() == 1 { input.text.clone() } else { format!("#include \"{name}\"\n").into() };
            linked.text.extend(text);
            linked.headers.extend((inputs.len() > 1).then(|| (name, input.text.clone())));
            linked.headers.extend(input.headers.clone());
            linked.options.extend(input.options.clone());
            linked.folder.clone_from(&input.folder);
        }
        linked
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
            path.metadata().is_ok_and(|it| it.is_file() && is_near_in_size(it.len()))
                && std::fs::read(path).is_ok_and(|text| plain(&text) == plain(&self.text))
        };
        let walk = |depth| walkdir::WalkDir::new(&self.folder).min_depth(depth).max_depth(depth);
        let paths = (1..=3).flat_map(|depth| walk(depth).into_iter().take(MAX_SEARCHED_FILES).flatten());
        paths
            .map(walkdir::DirEntry::into_path)
            .find(|path| path.extension().is_some_and(|it| it == "cl") && has_text(path))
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
                    self.headers.values().fold(self.text.clone(), |all, it| [all, it.clone()].join(&b'\n')),
                )?;
                let mut unit = Unit::read(&file, &options, &self.folder)?;
                unit.files.remove(&std::mem::replace(&mut unit.main, UNNAMED.into()));
                unit
            }
        };
        unit.files.insert(unit.main.clone(), self.text.clone());
        unit.files.extend(self.headers.clone());
        Ok(unit)
    }
}
