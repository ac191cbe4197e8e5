//! One compile, in steps, so that a daemon can own the cache while a confined worker runs the compiler.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::process::Stdio;

use lanewise_program::Program;
use lanewise_stored::Stored;
use serde::{Deserialize, Serialize};

use crate::frontend::{OUTPUT, Recipe, SUPPORT_FOLDER, frontend};
use crate::{Error, Target, Tool, Unit, cache_folder, diagnostic, program};

const MAX_LOG_BYTES: u64 = 64 << 10;
const MAX_PTX_BYTES: u64 = 256 << 20;

/// A unit whose names and options have been checked.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Compilation {
    unit: Unit,
    recipe: Recipe,
}

impl Compilation {
    pub fn new(unit: Unit, target: &Target) -> Result<Self, Error> {
        unit.validate()?;
        let recipe = frontend(unit.language).recipe(&unit, target)?;
        Ok(Self { unit, recipe })
    }

    /// For a second output of a unit that has been checked already.
    pub(crate) fn with_recipe(unit: Unit, recipe: Recipe) -> Self {
        Self { unit, recipe }
    }

    pub fn unit(&self) -> &Unit {
        &self.unit
    }

    /// The key leaves out the compiler, so that a host with none can use what another compiled.
    fn cache_file(&self) -> PathBuf {
        let content = postcard::to_stdvec(&(Program::VERSION, self)).expect("every sequence has a length");
        cache_folder().join("programs").join(blake3::hash(&content).to_hex().as_str())
    }

    /// A damaged entry counts as absent.
    pub fn cached(&self) -> Option<Program> {
        Program::from_bytes(&self.cached_bytes()?).ok()
    }

    pub(crate) fn cached_bytes(&self) -> Option<Vec<u8>> {
        fs::read(self.cache_file()).ok()
    }

    /// A cache that cannot be written only costs time, so this never fails.
    pub fn keep(&self, program: &Program) {
        self.keep_bytes(&program.to_bytes());
    }

    pub(crate) fn keep_bytes(&self, bytes: &[u8]) {
        let path = self.cache_file();
        let write = |folder: &Path| -> std::io::Result<()> {
            fs::create_dir_all(folder)?;
            let mut file = tempfile::NamedTempFile::new_in(folder)?;
            file.write_all(bytes)?;
            Ok(file.persist(&path).map(drop)?)
        };
        path.parent().map(write);
    }

    /// Runs the compiler in a temporary folder. Neither reads nor writes the cache.
    pub fn run(&self, tool: &Tool) -> Result<Program, Error> {
        let (frontend, temporary) = (frontend(self.unit.language), self.execute(tool)?);
        let folder = temporary.path().canonicalize().map_err(Error::while_trying("find the temporary folder"))?;
        let ptx = read_start(&folder.join(OUTPUT), MAX_PTX_BYTES)?;
        if ptx.len() as u64 >= MAX_PTX_BYTES {
            return Err(Error::Invalid(format!("the program compiles to over {} MiB of PTX", MAX_PTX_BYTES >> 20)));
        }
        Ok(program::assemble(&self.unit, &frontend.finish(ptx, tool, &self.recipe)?, &folder))
    }

    /// Gives the folder in which the compiler has written [`OUTPUT`].
    pub(crate) fn execute(&self, tool: &Tool) -> Result<tempfile::TempDir, Error> {
        let frontend = frontend(self.unit.language);
        let temporary = tempfile::tempdir().map_err(Error::while_trying("make a temporary folder"))?;
        let folder = temporary.path().canonicalize().map_err(Error::while_trying("find the temporary folder"))?;
        let support = folder.join(SUPPORT_FOLDER);
        let log = support.join("log");
        self.write_files(&folder).map_err(Error::while_trying("copy the sources"))?;

        let mut command = frontend.command(tool, &self.recipe);
        // These would change the program behind the cache's back.
        for name in ["NVCC_APPEND_FLAGS", "NVCC_PREPEND_FLAGS", "CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH"] {
            command.env_remove(name);
        }
        command.current_dir(&folder).env("PWD", &folder).env("TMPDIR", &support).env("LC_ALL", "C");
        let status = File::create(&log)
            .and_then(|sink| command.stdin(Stdio::null()).stdout(sink.try_clone()?).stderr(sink).status())
            .map_err(Error::while_trying(format!("run {}", tool.path.display())))?;
        if !status.success() {
            let mut log = read_start(&log, MAX_LOG_BYTES)?.replace(&format!("{}/", folder.display()), "");
            if log.trim().is_empty() || status.code().is_none() {
                log += &format!("{} ended with {status}", tool.name);
            }
            return Err(Error::Rejected { diagnostics: diagnostic::parse(&log), log });
        }
        Ok(temporary)
    }

    fn write_files(&self, folder: &Path) -> std::io::Result<()> {
        let support = folder.join(SUPPORT_FOLDER);
        fs::create_dir(&support)?;
        let frontend = frontend(self.unit.language);
        let sources = self.unit.files.iter().map(|(name, bytes)| (folder.join(name), frontend.respell(bytes)));
        let ours = self.recipe.files.iter().map(|(name, text)| (support.join(name), text.as_bytes().into()));
        sources.chain(ours).try_for_each(|(path, bytes)| {
            fs::create_dir_all(path.parent().unwrap_or(folder))?;
            fs::write(path, bytes)
        })
    }
}

pub(crate) fn read_start(path: &Path, max_bytes: u64) -> Result<String, Error> {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(max_bytes).read_to_end(&mut bytes));
    read.map_err(Error::while_trying(format!("read {}", path.display())))?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
