//! Finds debuggable code for a kernel that a program launches. Its source compiled again is best, since lanewise's
//! flags keep every variable; PTX that the program carries from a `-G` build comes next.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use anyhow::{Context, Result, anyhow, bail, ensure};
use lanewise_compile::{Build, adopt, find_tool, require_tool};
use lanewise_kernel::Compiled;
use lanewise_program::Language;
use lanewise_ptx::Variable;
use memchr::memmem;
use memmap2::Mmap;
use object::{Object, ObjectSection};
use regex::bytes::Regex;

use super::builds::{self, Step};
use crate::fatbin;
use crate::kernel::Kernel;
use crate::nvcc::{Flags, compile};
use crate::supervise::Shared;

/// Gives the wanted kernel if some code has it, or an error if its parameters no longer fit.
type Fitting<'a> = &'a dyn Fn(&Compiled) -> Option<Result<Arc<Kernel>>>;

/// The start of a namespace that nvcc makes up for a file, which differs from one compile to the next.
static INVENTED: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(\d{2,3})(_GLOBAL__N_|_INTERNAL_)").expect("a valid pattern"));
static INVENTED_NAME: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?-u)_Z\w*?\d(?:_GLOBAL__N_|_INTERNAL_)\w+").expect("a valid pattern"));

pub struct Found {
    pub kernel: Arc<Kernel>,
    /// The program's name for each variable that the user declared, by its name here.
    pub variables: BTreeMap<String, String>,
}

pub struct Lookup<'a> {
    shared: &'a Shared<'a>,
    /// PTX with debug information that the program loaded as text.
    pub loaded: Vec<String>,
    /// By the binary that they were sought near.
    steps: HashMap<PathBuf, Vec<Step>>,
    /// By source and object.
    compiled: HashMap<(PathBuf, Option<PathBuf>), Result<Compiled, String>>,
    /// By the hash of the PTX.
    adopted: HashMap<blake3::Hash, Compiled>,
}

/// An executable, a library or an object file.
struct Binary(Mmap);

impl Binary {
    fn open(path: &Path) -> Option<Self> {
        // SAFETY: the bytes are only searched, and linkers replace a file rather than shorten it.
        unsafe { Mmap::map(&std::fs::File::open(path).ok()?) }.ok().map(Self)
    }

    fn sections(&self, prefix: &str) -> Vec<&[u8]> {
        let Ok(file) = object::File::parse(&*self.0) else { return Vec::new() };
        file.sections()
            .filter(|it| it.name().is_ok_and(|name| name.starts_with(prefix)))
            .filter_map(|it| it.data().ok())
            .collect()
    }

    fn fat_binaries(&self) -> &[u8] {
        self.sections(".nv_fatbin").pop().unwrap_or_default()
    }

    /// Only the object that defines a kernel has its name as a string, to register it by.
    fn registers(&self, symbol: &str) -> bool {
        self.sections(".rodata").iter().any(|section| memmem::find(section, format!("{symbol}\0").as_bytes()).is_some())
    }
}

fn without_invented(symbol: &str) -> String {
    let (mut plain, mut rest) = (String::new(), symbol);
    while let Some(found) = INVENTED.captures(rest.as_bytes()) {
        let (digits, name) = (found.get(1).expect("not optional"), found.get(2).expect("not optional"));
        plain += &rest[..digits.start()];
        rest = rest.get(name.start() + rest[digits.range()].parse().unwrap_or(0).max(name.len())..).unwrap_or_default();
    }
    plain + rest
}

impl<'a> Lookup<'a> {
    pub fn new(shared: &'a Shared<'a>) -> Self {
        Self { shared, loaded: Vec::new(), steps: HashMap::new(), compiled: HashMap::new(), adopted: HashMap::new() }
    }

    /// `callers` are the files of the code on the launching thread's stack, and `sizes` those of the arguments.
    pub fn find(&mut self, symbol: &str, callers: &[PathBuf], capability: u32, sizes: &[u64]) -> Result<Found> {
        let has_kernels = |path: &&PathBuf| {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            !name.starts_with("libcuda")
                && !name.starts_with("libcupti")
                && Binary::open(path).is_some_and(|it| !it.fat_binaries().is_empty())
        };
        let path = callers.iter().find(has_kernels).or(callers.last()).cloned().unwrap_or_default();
        let binary = Binary::open(&path);
        let fitting = |code: &Compiled| {
            let entry = code.entries().find(|entry| without_invented(&entry.name) == without_invented(symbol))?;
            let own: Vec<u64> = entry.parameters.iter().map(Variable::bytes).collect();
            Some(if own == sizes {
                Kernel::new(code, &entry.name)
            } else {
                Err(anyhow!(
                    "its parameters in {} take {own:?} bytes, and the program passes {sizes:?}\nhelp: build the program again",
                    code.program.files[0].name
                ))
            })
        };
        let from_source = self.in_sources(symbol, &path, binary.as_ref(), capability, &fitting);
        let kernel = match from_source {
            Ok(Some(kernel)) => kernel,
            failed => match self.carried(symbol, binary.as_ref(), capability)?.as_ref().and_then(fitting) {
                Some(kernel) => kernel?,
                None => return Err(failed.err().unwrap_or_else(|| no_source(&path))),
            },
        };
        let built = path.metadata().and_then(|it| it.modified()).ok();
        for step in self
            .compiled
            .iter()
            .filter(|(_, code)| code.as_ref().is_ok_and(|it| Arc::ptr_eq(&it.program, &kernel.compiled.program)))
        {
            if built.is_some() && step.0.0.metadata().and_then(|it| it.modified()).ok() > built {
                self.shared.warn(&format!(
                    "{} is newer than {}, and sessions show it as it is now",
                    step.0.0.display(),
                    path.display()
                ));
            }
        }

        let own_name = |variable: &Variable| {
            let strings = binary
                .iter()
                .filter(|_| INVENTED.is_match(variable.name.as_bytes()))
                .flat_map(|it| it.sections(".rodata"));
            let names = strings
                .flat_map(|it| INVENTED_NAME.find_iter(it))
                .map(|it| String::from_utf8_lossy(it.as_bytes()).into_owned());
            let mut fitting = names.filter(|name| without_invented(name) == without_invented(&variable.name));
            fitting.next().unwrap_or_else(|| variable.name.clone())
        };
        // The compiler numbers its strings and tables as it meets them, so their names mean nothing in another build.
        let is_users = |variable: &&Variable| !variable.name.contains('$') && !variable.name.starts_with("__");
        // Libraries' headers declare many empty objects.
        let has_contents = |variable: &&Variable| variable.bytes() > 1 || kernel.names(&variable.name);
        let variables = kernel.compiled.variables().filter(is_users).filter(has_contents);
        Ok(Found { variables: variables.map(|it| (it.name.clone(), own_name(it))).collect(), kernel })
    }

    fn in_sources(
        &mut self,
        symbol: &str,
        path: &Path,
        binary: Option<&Binary>,
        capability: u32,
        fitting: Fitting,
    ) -> Result<Option<Arc<Kernel>>> {
        let (steps, options) = (self.steps_near(path), self.shared.options);
        for file in options.sources.iter().filter(|path| path.is_file() && !is_record(path)) {
            let source = file.canonicalize()?;
            let recorded = steps.iter().find(|step| step.source.canonicalize().is_ok_and(|it| it == source));
            let step = recorded.filter(|_| options.source_flags.is_empty()).cloned().unwrap_or_else(|| Step {
                folder: self.shared.folder.clone(),
                source,
                object: None,
                flags: Flags::read(&options.source_flags),
            });
            if let Some(kernel) = fitting(&self.compile(&step, capability)?) {
                return kernel.map(Some);
            }
        }

        let mut defining: Vec<(Step, bool)> = Vec::new();
        for step in steps {
            let Some(object) = step.object.as_deref().and_then(Binary::open).filter(|it| it.registers(symbol)) else {
                continue;
            };
            let own = object.fat_binaries();
            defining.push((
                step,
                !own.is_empty() && binary.is_some_and(|it| memmem::find(it.fat_binaries(), own).is_some()),
            ));
        }
        // One build may make several programs, each with a kernel of this name.
        if defining.iter().any(|(_, is_linked)| *is_linked) {
            defining.retain(|(_, is_linked)| *is_linked);
        }
        let (mut found, mut places) = (None, BTreeSet::new());
        for (step, _) in &defining {
            let code = self.compile(step, capability)?;
            let changed = || {
                format!(
                    "{} no longer has it with these parameters\nhelp: build the program again",
                    step.source.display()
                )
            };
            let kernel = found.insert(fitting(&code).with_context(changed)??);
            // A header's kernel is the same in every file that includes it.
            if code.symbols.kernel(kernel.symbol()).and_then(|it| it.declared).is_some_and(|line| line.file.0 != 0) {
                break;
            }
            places.insert(step.source.display().to_string());
        }
        ensure!(
            places.len() < 2,
            "several files define it: {}\nhelp: name one with --source",
            Vec::from_iter(places).join(", ")
        );
        Ok(found)
    }

    fn steps_near(&mut self, binary: &Path) -> Vec<Step> {
        let shared = self.shared;
        let find = || {
            let given = shared.options.sources.iter().filter_map(|path| std::path::absolute(path).ok());
            let given = given.flat_map(|path| if is_record(&path) { vec![path] } else { builds::records_near(&path) });
            let near = [binary.parent().unwrap_or(binary), &shared.folder].into_iter().flat_map(builds::records_near);
            let mut seen = BTreeSet::new();
            let records = given.chain(near).filter(|record| seen.insert(record.canonicalize().ok()));
            let read = |record: PathBuf| {
                builds::read(&record)
                    .inspect_err(|error| shared.warn(&format!("cannot read {}: {error:#}", record.display())))
                    .ok()
            };
            records.filter_map(read).flatten().collect()
        };
        self.steps.entry(binary.to_owned()).or_insert_with(find).clone()
    }

    fn compile(&mut self, Step { folder, source, object, flags }: &Step, capability: u32) -> Result<Compiled> {
        let host = self.shared.host;
        let build = || {
            let nvcc = require_tool(Language::Cuda, &|line| host.progress(Some(line)))?;
            host.progress(Some(&format!("compiling {} with debug information", source.display())));
            let scratch = tempfile::tempdir()?;
            let output = scratch.path().join("program.ptx");
            let mut command = flags.command(&nvcc, Some(capability), folder);
            compile(command.args(["-ptx", "-o"]).arg(&output).arg(source)).map_err(|log| {
                anyhow!(
                    "{} does not compile:\n{log:#}\nhelp: give its flags with --source and --source-flags",
                    source.display()
                )
            })?;
            let ptx = String::from_utf8_lossy(&std::fs::read(output)?).into_owned();
            anyhow::Ok(Compiled::read(adopt(
                ptx,
                Build { main: source, options: Some(&flags.passed), base: folder, nvcc: Some(&nvcc) },
            )?)?)
        };
        let known = self.compiled.entry((source.clone(), object.clone()));
        known.or_insert_with(|| build().map_err(|error| format!("{error:#}"))).clone().map_err(|reason| anyhow!(reason))
    }

    /// The program's own PTX for the kernel, where it has some with debug information.
    fn carried(&mut self, symbol: &str, binary: Option<&Binary>, capability: u32) -> Result<Option<Compiled>> {
        let embedded = binary.map(|it| fatbin::debug_ptx(it.fat_binaries(), capability)).unwrap_or_default();
        let embedded = embedded.iter().filter_map(|entry| Some((entry.text().ok()?, entry.source())));
        let loaded = self.loaded.iter().rev().map(|ptx| (ptx.clone(), String::new()));
        let Some((ptx, source)) = embedded.chain(loaded).find(|(ptx, _)| ptx.contains(&format!(".entry {symbol}(")))
        else {
            return Ok(None);
        };
        let hash = blake3::hash(ptx.as_bytes());
        if !self.adopted.contains_key(&hash) {
            let files = lanewise_ptx::parse(&ptx)?.files;
            let name = Path::new(&source).file_name().unwrap_or_default();
            let main = files.values().find(|path| Path::new(path).ends_with(name)).or(files.values().next());
            let main = PathBuf::from(main.context("its PTX names no source")?);
            let nvcc = find_tool(Language::Cuda).ok().flatten();
            let program =
                adopt(ptx, Build { main: &main, options: None, base: &self.shared.folder, nvcc: nvcc.as_ref() })?;
            if program.files.first().is_none_or(|file| file.text.is_none()) {
                bail!("its source, {}, is not here\nhelp: name it with --source", main.display());
            }
            self.adopted.insert(hash, Compiled::read(program)?);
        }
        Ok(self.adopted.get(&hash).cloned())
    }
}

fn is_record(path: &Path) -> bool {
    path.extension().is_some_and(|ending| ending == "json" || ending == "ninja")
}

fn no_source(binary: &Path) -> anyhow::Error {
    anyhow!(
        "{} has no debug information for it, and no build nearby compiles it\n\
         help: if the kernel is yours, name its .cu file or its build folder with --source",
        binary.file_name().unwrap_or_default().display()
    )
}

#[cfg(test)]
mod tests {
    #[test]
    fn two_compiles_agree_on_a_name_in_an_unnamed_namespace() {
        let plain = super::without_invented("_ZN38_GLOBAL__N__69e83a9f_6_app_cu_0ed40aca4anonEv");
        assert_eq!(plain, "_ZN4anonEv");
        assert_eq!(super::without_invented("_ZN43_GLOBAL__N__11111111_6_app_cu_22222222_77774anonEv"), plain);
    }
}
