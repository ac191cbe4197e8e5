//! The CUDA sources that a process compiles as it runs, through NVRTC or PyCUDA. `native/nvrtc_audit.c` logs them.

use std::collections::HashMap;
use std::path::{Component, Path, PathBuf};

use anyhow::{Result, bail};
use lanewise_compile::NvccOptions;
use lanewise_symbols::{INSTANTIATED_KERNEL, demangle, plain_name};

use super::records::Step;

/// CuPy names a source by its hash, which tells a reader nothing.
const MAX_NAME_BYTES: usize = 39;
/// CUDA 13's own headers need C++17.
const OLD_STANDARDS: [&str; 3] = ["c++03", "c++11", "c++14"];

#[derive(Clone, Debug, Default, PartialEq)]
struct Compile {
    name: String,
    source: String,
    /// Names and texts.
    headers: Vec<(String, String)>,
    /// The working folder.
    folder: PathBuf,
    options: Vec<String>,
    /// Name expressions, with the symbols that they stand for.
    lowered: Vec<(String, String)>,
    is_done: bool,
}

fn read_log(log: &[u8]) -> Vec<Compile> {
    let fields: Vec<String> = log.split(|&byte| byte == 0).map(|field| String::from_utf8_lossy(field).into()).collect();
    let mut compiles: Vec<Compile> = Vec::new();
    let mut by_handle = HashMap::new();
    for [kind, handle, text] in fields.as_chunks().0.iter().cloned() {
        if kind == "name" {
            by_handle.insert(handle.clone(), compiles.len());
            compiles.push(Compile::default());
        }
        let Some(compile) = by_handle.get(&handle).map(|&index| &mut compiles[index]) else { continue };
        match (kind.as_str(), compile.headers.last_mut(), compile.lowered.last_mut()) {
            ("name", ..) => compile.name = text,
            ("source", ..) => compile.source = text,
            ("header-name", ..) => compile.headers.push((text, String::new())),
            ("header", Some(header), _) => header.1 = text,
            ("folder", ..) => compile.folder = text.into(),
            ("option", ..) => compile.options.push(text),
            ("compiled", ..) => compile.is_done = true,
            ("expression", ..) => compile.lowered.push((text, String::new())),
            ("symbol", _, Some(lowered)) => lowered.1 = text,
            _ => {}
        }
    }
    compiles.retain(|compile| compile.is_done);
    compiles
}

impl Compile {
    fn expression_for(&self, symbol: &str) -> Option<&str> {
        self.lowered.iter().find(|(_, lowered)| lowered == symbol).map(|(expression, _)| expression.as_str())
    }

    fn may_have(&self, symbol: &str) -> bool {
        let name = demangle(symbol);
        let has_name = |text: &String| {
            text.split(|letter: char| !letter.is_alphanumeric() && letter != '_').any(|word| word == plain_name(&name))
        };
        let mut texts = self.headers.iter().map(|(_, text)| text).chain([&self.source]);
        self.expression_for(symbol).is_some() || texts.any(has_name)
    }

    /// Writes its files in a folder, and says how nvcc would compile them.
    fn step(&self, symbol: &str, place: &Path) -> Result<Step> {
        let given = Path::new(&self.name).file_name().unwrap_or_default().to_string_lossy();
        let name = match given.ends_with(".cu") && given.len() <= MAX_NAME_BYTES {
            true => given.into_owned(),
            false => format!("{}.cu", plain_name(&demangle(symbol))),
        };
        let instance = self.expression_for(symbol).map(|expression| {
            format!("\n__device__ auto *{INSTANTIATED_KERNEL} = &{};\n", expression.trim().trim_start_matches('&'))
        });
        let source = self.source.clone() + &instance.unwrap_or_default();
        for (name, text) in self.headers.iter().map(|(name, text)| (name, text)).chain([(&name, &source)]) {
            let is_inside = |part: &Component| matches!(part, Component::Normal(_));
            let path = place.join(PathBuf::from_iter(Path::new(name).components().filter(is_inside)));
            std::fs::create_dir_all(path.parent().unwrap_or(place))?;
            std::fs::write(path, text)?;
        }
        let given = NvccOptions::read(&self.options);
        let architecture = given.newest_architecture().map(|newest| format!("-arch=sm_{newest}"));
        let mut options = vec![format!("-I{}", place.display())];
        options.extend(given.shaping()?.into_iter().chain(architecture));
        options.retain(|option| !OLD_STANDARDS.iter().any(|standard| option.ends_with(&format!("std={standard}"))));
        let beside = self.folder.join(&self.name).parent().filter(|folder| folder.is_dir()).map(Path::to_owned);
        options.extend(beside.map(|folder| format!("-I{}", folder.display())));
        Ok(Step::new(&self.folder, &place.join(name), &options))
    }
}

/// Those of one process.
pub struct Compiles {
    log: PathBuf,
    /// Each symbol with the compiles that its earlier kernels came from.
    claimed: HashMap<String, Vec<usize>>,
}

impl Compiles {
    pub fn new(folder: &Path, process_id: u32) -> Self {
        Self { log: folder.join(process_id.to_string()), claimed: HashMap::new() }
    }

    fn read(&self) -> Vec<Compile> {
        read_log(&std::fs::read(&self.log).unwrap_or_default())
    }

    /// CuPy writes a kernel for each of its own operations.
    pub fn is_librarys(&self, symbol: &str) -> bool {
        let is_named_so = ["cupy_", "cupyx_"].iter().any(|prefix| plain_name(&demangle(symbol)).starts_with(prefix));
        is_named_so && self.read().iter().any(|compile| compile.may_have(symbol))
    }

    /// What `find` makes of the compile that a newly launched kernel came from. Nothing ties the two together but
    /// the name, the parameters and the order, so it refuses where those leave a doubt.
    pub fn find<T>(&mut self, symbol: &str, find: impl Fn(&Step) -> Result<Option<T>>) -> Result<Option<T>> {
        let compiles = self.read();
        let claimed = self.claimed.entry(symbol.to_owned()).or_default();
        let mut candidates: Vec<usize> = (0..compiles.len()).filter(|&at| compiles[at].may_have(symbol)).collect();
        if candidates.iter().any(|at| !claimed.contains(at)) {
            candidates.retain(|at| !claimed.contains(at));
        }
        let mut found: Vec<(usize, T)> = Vec::new();
        let mut failure = None;
        for &at in &candidates {
            if found.iter().any(|(earlier, _)| compiles[*earlier] == compiles[at]) {
                continue;
            }
            let hash = blake3::hash(format!("{at} {symbol}").as_bytes()).to_hex();
            match find(&compiles[at].step(symbol, &self.log.with_extension(&hash[..16]))?) {
                Ok(kernel) => found.extend(kernel.map(|kernel| (at, kernel))),
                Err(error) => failure = Some(error),
            }
        }
        if found.len() > 1 {
            bail!(
                "the program compiled {} different kernels of this name before it launched one\nhelp: give each its own name",
                found.len()
            );
        }
        claimed.extend(found.iter().map(|(at, _)| at));
        match (found.pop(), failure) {
            (None, Some(error)) => Err(error),
            (kernel, _) => Ok(kernel.map(|(_, kernel)| kernel)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn logged(compiles: &[(&str, &str)]) -> (tempfile::TempDir, Compiles) {
        let folder = tempfile::tempdir().unwrap();
        let entry = |(source, option): &(&str, &str)| {
            format!("name\0p\0k.cu\0source\0p\0{source}\0folder\0p\0/\0option\0p\0{option}\0compiled\0p\0\0")
        };
        std::fs::write(folder.path().join("7"), compiles.iter().map(entry).collect::<String>()).unwrap();
        let compiles = Compiles::new(folder.path(), 7);
        (folder, compiles)
    }

    fn definitions(step: &Step) -> Result<Option<String>> {
        Ok(step.options.passed_on().into_iter().find(|option| option.starts_with("-D")))
    }

    #[test]
    fn a_kernel_comes_from_the_one_compile_that_has_its_name() {
        let (_folder, mut compiles) = logged(&[("void scale()", "-DN=1"), ("void scale_twice()", "-DN=2")]);
        assert_eq!(compiles.find("scale", definitions).unwrap().unwrap(), "-DN=1");
        assert_eq!(compiles.find("shift", definitions).unwrap(), None);
    }

    #[test]
    fn two_compiles_of_one_name_are_refused_unless_they_are_equal() {
        let (_folder, mut compiles) = logged(&[("void scale()", "-DN=1"), ("void scale()", "-DN=2")]);
        assert!(compiles.find("scale", definitions).unwrap_err().to_string().contains("2 different kernels"));
        let (_folder, mut compiles) = logged(&[("void scale()", "-DN=1"), ("void scale()", "-DN=1")]);
        assert_eq!(compiles.find("scale", definitions).unwrap().unwrap(), "-DN=1");
    }
}
