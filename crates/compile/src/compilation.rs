//! One compile, in steps, so that a daemon can own the cache while a confined worker runs the compiler.

use lanewise_program::{Program, is_utf16};
use lanewise_stored::Stored;
use serde::{Deserialize, Serialize};

use crate::cache::Entry;
use crate::cuda::{Adaptation, CALLS_FILE};
use crate::languages::{compiler_version, frontend, require_tool};
use crate::sources::program;
use crate::workspace::{Recipe, Workspace};
use crate::{Error, Progress, Target, Tool, Unit, facts};

/// A unit whose names and options have been checked.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Compilation {
    unit: Unit,
    target: Target,
    recipe: Recipe,
}

impl Compilation {
    pub fn new(unit: Unit, target: &Target) -> Result<Self, Error> {
        unit.validate()?;
        let recipe = frontend(unit.language).recipe(&unit, target)?;
        Ok(Self { unit, target: target.clone(), recipe })
    }

    /// The first release let `__forceinline__` inline, and only the same code can lend a program its facts.
    pub fn as_in_first_release(mut self) -> Self {
        self.recipe.files.entry(CALLS_FILE.into()).and_modify(String::clear);
        self
    }

    pub fn unit(&self) -> &Unit {
        &self.unit
    }

    fn entry(&self) -> Entry {
        Entry::new("programs", &(Program::VERSION, compiler_version(self.unit.language), &self.unit, &self.recipe))
    }

    /// A damaged entry counts as absent.
    pub fn cached(&self) -> Option<Program> {
        Program::from_bytes(&self.entry().read()?).ok()
    }

    pub fn keep(&self, program: &Program) {
        self.entry().write(&program.to_bytes());
    }

    /// Runs the compiler in a temporary folder. Neither reads nor writes the cache.
    pub fn run(&self, tool: &Tool) -> Result<Program, Error> {
        let frontend = frontend(self.unit.language);
        let mut adaptation = Adaptation::new(&self.unit);
        loop {
            let unit = adaptation.unit();
            let workspace = Workspace::new(frontend, &unit, &self.recipe, tool)?;
            let (ptx, preprocessed) = std::thread::scope(|scope| {
                let preprocessing = scope.spawn(|| workspace.preprocess());
                let ptx = workspace.ptx();
                (ptx, preprocessing.join().expect("running a compiler does not panic"))
            });
            let ptx = match ptx? {
                Ok(ptx) => frontend.finish(ptx, &workspace)?,
                Err(log) => {
                    self.check_encodings(&log)?;
                    adaptation.mend(&log)?;
                    continue;
                }
            };
            adaptation.check(&ptx)?;
            let folder = &workspace.folder;
            let mut program = program::assemble(&self.unit, &ptx, folder, Some(self.target.clone()));
            adaptation.record_in(&mut program);
            let macros = facts::macros::read(&preprocessed?.map_err(Error::rejected)?, &program, folder, folder);
            facts::add(&mut program, macros, tool);
            return Ok(program);
        }
    }

    /// What a compiler says of UTF-16 is no help. A file that it did not read may be in any encoding.
    fn check_encodings(&self, log: &str) -> Result<(), Error> {
        let was_read = |name: &str| name == self.unit.main || log.contains(name);
        match self.unit.files.iter().find(|(name, bytes)| is_utf16(bytes) && was_read(name)) {
            Some((name, _)) => Err(Error::Invalid(format!("`{name}` is saved as UTF-16: save it as UTF-8"))),
            None => Ok(()),
        }
    }
}

/// Gives the cached program, or else compiles it in this process, first installing the compiler if need be.
pub fn compile(unit: &Unit, target: &Target, progress: Progress) -> Result<Program, Error> {
    let compilation = Compilation::new(unit.clone(), target)?;
    if let Some(program) = compilation.cached() {
        return Ok(program);
    }
    let tool = require_tool(unit.language, progress)?;
    progress(&format!("compiling {}", unit.main));
    let program = compilation.run(&tool)?;
    compilation.keep(&program);
    Ok(program)
}
