//! Finds debuggable code for a kernel that a program launches. Its source compiled again is best, since lanewise's
//! flags keep every variable; PTX that the program carries from a `-G` build comes next.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use lanewise_compile::{Build, adopt};
use lanewise_kernel::Compiled;
use lanewise_ptx::Variable;
use lanewise_symbols::{demangle, plain_name};

use crate::builds::binary::{Binary, without_invented};
use crate::builds::confirm::Mismatch;
use crate::builds::fatbin;
use crate::builds::nvrtc::Compiles;
use crate::builds::records::{Step, is_record};
use crate::builds::sources::{Records, Sources};
use crate::copy::kernel::Kernel;
use crate::ledger::ALL_LIBRARY;
use crate::shared::Shared;

/// Each costs a compile or more.
const MAX_CANDIDATES: usize = 8;
const DYNAMIC_PARALLELISM: &str = "it launches kernels itself, and lanewise has no dynamic parallelism";

pub struct Found {
    pub kernel: Arc<Kernel>,
    /// The program's name for each variable that the user declared, by its name here.
    pub variables: BTreeMap<String, String>,
}

pub struct Lookup<'a> {
    shared: &'a Shared<'a>,
    sources: &'a Sources,
    /// PTX with debug information that the program loaded as text.
    pub loaded: Vec<String>,
    /// By the hash of the PTX.
    adopted: HashMap<blake3::Hash, Compiled>,
    /// The binary of each kernel. It is no longer on the stack when a graph that has the kernel is instantiated.
    homes: HashMap<String, PathBuf>,
    compiles: Compiles,
}

/// A kernel as a program launches it.
struct Wanted<'a> {
    symbol: &'a str,
    /// Of its arguments.
    sizes: &'a [u64],
    /// The binary that has it.
    path: &'a Path,
    binary: Option<&'a Binary>,
    capability: u32,
}

impl Wanted<'_> {
    /// The kernel if some code has it, or an error if its parameters no longer fit.
    fn within(&self, code: &Compiled) -> Option<Result<Arc<Kernel>>> {
        let entry = code.entries().find(|entry| without_invented(&entry.name) == without_invented(self.symbol))?;
        let sizes: Vec<u64> = entry.parameters.iter().map(Variable::bytes).collect();
        if sizes != self.sizes {
            return Some(Err(anyhow!(
                "its parameters in {} take {sizes:?} bytes, and the program passes {:?}\nhelp: build the program again",
                code.program.files[0].name,
                self.sizes
            )));
        }
        let launches_kernels =
            |kernel: &Arc<Kernel>| kernel.plan.externals.iter().any(|name| name.contains("LaunchDevice"));
        Some(Kernel::new(code, &entry.name).and_then(|kernel| match launches_kernels(&kernel) {
            true => bail!(DYNAMIC_PARALLELISM),
            false => Ok(kernel),
        }))
    }
}

impl<'a> Lookup<'a> {
    pub fn new(shared: &'a Shared<'a>, sources: &'a Sources, compiles: Compiles) -> Self {
        Self { shared, sources, loaded: Vec::new(), adopted: HashMap::new(), homes: HashMap::new(), compiles }
    }

    /// `callers` are the files of the code on the launching thread's stack, and `sizes` those of the arguments.
    pub fn find(&mut self, symbol: &str, callers: &[PathBuf], capability: u32, sizes: &[u64]) -> Result<Found> {
        let has_kernels = |path: &&PathBuf| {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            !name.starts_with("libcuda")
                && !name.starts_with("libcupti")
                && Binary::open(path).is_some_and(|binary| !binary.fat_binaries().is_empty())
        };
        let on_stack = callers.iter().find(has_kernels).or(callers.last()).cloned().unwrap_or_default();
        let known = self.homes.entry(symbol.to_owned()).or_insert_with(|| on_stack.clone());
        if *known != on_stack && Binary::open(&on_stack).is_some_and(|binary| binary.registers(symbol)) {
            *known = on_stack;
        }
        let path = &known.clone();
        let binary = Binary::open(path);
        let wanted = Wanted { symbol, sizes, path, binary: binary.as_ref(), capability };
        let kernel = match self.in_sources(&wanted) {
            Ok(Some(kernel)) => kernel,
            failed => match self.carried(&wanted)?.and_then(|code| wanted.within(&code)) {
                Some(kernel) => kernel?,
                None => return Err(failed.err().unwrap_or_else(|| no_source(path))),
            },
        };

        // The compiler numbers its strings and tables as it meets them, so their names mean nothing in another build.
        let is_users = |variable: &&Variable| !variable.name.contains('$') && !variable.name.starts_with("__");
        // Libraries' headers declare many empty objects.
        let has_contents = |variable: &&Variable| variable.bytes() > 1 || kernel.names(&variable.name);
        let programs_name =
            |name: &str| binary.as_ref().map_or_else(|| name.to_owned(), |binary| binary.name_for(name));
        let variables = kernel.compiled.variables().filter(is_users).filter(has_contents);
        Ok(Found {
            variables: variables.map(|variable| (variable.name.clone(), programs_name(&variable.name))).collect(),
            kernel,
        })
    }

    fn in_compiles(&mut self, wanted: &Wanted) -> Result<Option<Arc<Kernel>>> {
        let shared = self.shared;
        ensure!(!self.compiles.is_librarys(wanted.symbol) || !shared.options.choosing.kernels.is_empty(), ALL_LIBRARY);
        self.compiles.find(wanted.symbol, |step| {
            shared.host.progress(Some(&format!("compiling {} with debug information", demangle(wanted.symbol))));
            wanted.within(&self.sources.compile(step, wanted.capability)?).transpose()
        })
    }

    fn in_sources(&mut self, wanted: &Wanted) -> Result<Option<Arc<Kernel>>> {
        let compiled_now = self.in_compiles(wanted);
        if let Ok(Some(_)) = compiled_now {
            return compiled_now;
        }
        for search in [Self::in_named_files, Self::in_recorded_builds, Self::in_nearby_files] {
            if let Some(kernel) = search(self, wanted)? {
                return Ok(Some(kernel));
            }
        }
        compiled_now
    }

    fn compile(&self, step: &Step, wanted: &Wanted) -> Result<Compiled> {
        self.shared.host.progress(Some(&format!("compiling {} with debug information", step.source.display())));
        self.sources.compile(step, wanted.capability)
    }

    /// A source that was saved after its binary was built passes only if it still gives the same code. One that the person
    /// has named, with flags of their own, gets only a warning.
    fn check_if_newer(&self, step: &Step, kernel: &Kernel, wanted: &Wanted) -> Result<()> {
        let modified = |path: &Path| path.metadata().and_then(|metadata| metadata.modified()).ok();
        let files = &kernel.compiled.program.files;
        let main = step.source.canonicalize()?;
        let root = main.ancestors().nth(Path::new(&files[0].name).iter().count()).unwrap_or(&step.folder);
        let mut paths = files.iter().filter(|file| file.is_user).map(|file| root.join(&file.name));
        let built = modified(wanted.path);
        let Some(newer) = paths.find(|path| built.is_some() && modified(path) > built) else { return Ok(()) };
        let said = format!("{} is newer than {}", newer.display(), wanted.path.display());
        let binary = wanted.binary.filter(|_| step.object.is_some());
        match binary.and_then(|binary| self.sources.still_gives(step, wanted.path, binary, wanted.capability)) {
            Some(true) => {}
            Some(false) => bail!("{said}, and gives other code\nhelp: build the program again"),
            None => self.shared.warn(&format!("{said}, and sessions show it as it is now")),
        }
        Ok(())
    }

    fn records_for(&self, wanted: &Wanted) -> Arc<Records> {
        let records = self.sources.records_for(wanted.path);
        records.warnings.iter().for_each(|warning| self.shared.warn(warning));
        records
    }

    fn in_named_files(&self, wanted: &Wanted) -> Result<Option<Arc<Kernel>>> {
        let options = self.shared.options;
        for file in options.sources.iter().filter(|path| path.is_file() && !is_record(path)) {
            let source = file.canonicalize()?;
            let steps = &self.records_for(wanted).steps;
            let recorded = steps.iter().find(|step| step.source.canonicalize().is_ok_and(|whole| whole == source));
            let step = recorded.filter(|_| options.source_flags.is_empty()).cloned();
            let step = step.unwrap_or_else(|| Step::new(&self.shared.folder, &source, &options.source_flags));
            if let Some(kernel) = wanted.within(&self.compile(&step, wanted)?) {
                let kernel = kernel?;
                return self.check_if_newer(&step, &kernel, wanted).map(|()| Some(kernel));
            }
        }
        Ok(None)
    }

    fn in_recorded_builds(&self, wanted: &Wanted) -> Result<Option<Arc<Kernel>>> {
        let steps = &self.records_for(wanted).steps;
        let with_object = steps.iter().filter_map(|step| Some((step, Binary::open(step.object.as_deref()?)?)));
        let defining = with_object.filter(|(_, object)| object.registers(wanted.symbol));
        let is_linked = |object: &Binary| wanted.binary.is_some_and(|binary| binary.holds(object));
        let mut defining: Vec<(&Step, bool)> = defining.map(|(step, object)| (step, is_linked(&object))).collect();
        // One build may make several programs, each with a kernel of this name.
        if defining.iter().any(|(_, is_linked)| *is_linked) {
            defining.retain(|(_, is_linked)| *is_linked);
        }
        let mut found = None;
        let mut places = BTreeSet::new();
        for (step, _) in &defining {
            // One command may make a whole program of several files, most of which lack it.
            let Some(kernel) = wanted.within(&self.compile(step, wanted)?) else { continue };
            let kernel = found.insert(kernel?);
            self.check_if_newer(step, kernel, wanted)?;
            // A header's kernel is the same in every file that includes it.
            let declared = kernel.compiled.symbols.kernel(kernel.symbol()).and_then(|described| described.declared);
            if declared.is_some_and(|line| line.file.0 != 0) {
                break;
            }
            places.insert(step.source.display().to_string());
        }
        if let (None, Some((step, _))) = (&found, defining.first()) {
            bail!("{} no longer has it with these parameters\nhelp: build the program again", step.source.display());
        }
        let listed = || Vec::from_iter(places.iter().map(String::as_str)).join(", ");
        ensure!(places.len() < 2, "several files define it: {}\nhelp: name one with --source", listed());
        Ok(found)
    }

    fn in_nearby_files(&self, wanted: &Wanted) -> Result<Option<Arc<Kernel>>> {
        let Some(binary) =
            wanted.binary.filter(|binary| binary.registers(wanted.symbol) && !binary.fat_binaries().is_empty())
        else {
            return Ok(None);
        };
        let name = demangle(wanted.symbol);
        let mentions_it = |source: &Path| {
            std::fs::read(source).is_ok_and(|text| memchr::memmem::find(&text, plain_name(&name).as_bytes()).is_some())
        };
        let candidates = self.sources.candidates_for(wanted.path, binary);
        let (likely, others): (Vec<_>, Vec<_>) = candidates.iter().partition(|source| mentions_it(source));
        // A file that the binary names may have the kernel from a header.
        let others = others.into_iter().filter(|_| !binary.source_stems().is_empty());
        let mut first_refusal = None;
        for source in likely.iter().copied().chain(others).take(MAX_CANDIDATES) {
            self.shared.host.progress(Some(&format!("trying {} for {name}", source.display())));
            match self.sources.confirm(source, wanted.path, binary, wanted.capability) {
                Ok(step) if let Some(kernel) = wanted.within(&self.compile(&step, wanted)?) => return kernel.map(Some),
                Ok(_) => {}
                Err(Mismatch::LaunchesKernels) if likely.contains(&source) => {
                    bail!("{} {}", source.display(), Mismatch::LaunchesKernels)
                }
                Err(reason) if likely.contains(&source) || likely.is_empty() => {
                    first_refusal.get_or_insert(format!("{} {reason}", source.display()));
                }
                Err(_) => {}
            }
        }
        let help = "help: build with `lanewise build -- COMMAND`, or give --source and --source-flags";
        first_refusal.map_or(Ok(None), |refusal| bail!("{refusal}\n{help}"))
    }

    /// The program's own PTX for the kernel, where it has some with debug information.
    fn carried(&mut self, wanted: &Wanted) -> Result<Option<Compiled>> {
        let embedded =
            wanted.binary.map(|binary| fatbin::debug_ptx(binary.fat_binaries(), wanted.capability)).unwrap_or_default();
        let embedded = embedded.iter().filter_map(|entry| Some((entry.text().ok()?, entry.source())));
        let loaded = self.loaded.iter().rev().map(|ptx| (ptx.clone(), String::new()));
        let heading = format!(".entry {}(", wanted.symbol);
        let Some((ptx, source)) = embedded.chain(loaded).find(|(ptx, _)| ptx.contains(&heading)) else {
            return Ok(None);
        };
        let hash = blake3::hash(ptx.as_bytes());
        if !self.adopted.contains_key(&hash) {
            let files = lanewise_ptx::parse(&ptx)?.files;
            let name = Path::new(&source).file_name().unwrap_or_default();
            let main = files.values().find(|path| Path::new(path).ends_with(name)).or(files.values().next());
            let main = PathBuf::from(main.context("its PTX names no source")?);
            let build = Build { main: &main, options: None, base: &self.shared.folder, nvcc: Some(&self.sources.nvcc) };
            let program = adopt(ptx, build)?;
            if program.files.first().is_none_or(|file| file.text.is_none()) {
                bail!("its source, {}, is not here\nhelp: name it with --source", main.display());
            }
            self.adopted.insert(hash, Compiled::read(program)?);
        }
        Ok(self.adopted.get(&hash).cloned())
    }
}

fn no_source(binary: &Path) -> anyhow::Error {
    anyhow!(
        "{} has no debug information for it, and no source nearby has it\n\
         help: if the kernel is yours, name its .cu file or its build folder with --source",
        binary.file_name().unwrap_or_default().display()
    )
}
