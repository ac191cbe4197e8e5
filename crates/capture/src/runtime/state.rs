//! What the runtime knows of one process: its modules, its memory and its streams.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};
use lanewise_compile::{Build, NvccOptions, Tool};
use lanewise_kernel::Compiled;
use lanewise_program::Program;
use lanewise_symbols::demangle;

use super::memory::{Blocks, Home};
use super::paces::Paces;
use crate::builds::fatbin;
use crate::copy::kernel::Kernel;
use crate::copy::places::first_bytes;
use crate::shared::Shared;
use crate::streams::Streams;

/// Each module's functions have addresses from a multiple of 4 GiB past this.
const FUNCTIONS: u64 = 0x3e00_0000_0000;

/// What the runtime must know to make programs of the fat binaries that the executable registers.
pub struct Built {
    pub nvcc: Tool,
    pub options: NvccOptions,
    pub base: PathBuf,
    pub architecture: u32,
    /// The source that stands for the program where all were compiled as one.
    pub joined: Option<PathBuf>,
    /// C++ AMP's, which are in no fat binary.
    pub programs: Vec<Program>,
}

pub struct Module {
    pub code: Compiled,
    pub kernels: HashMap<String, Arc<Kernel>>,
    /// The address of each function, and where each variable's bytes are kept between launches.
    pub homes: BTreeMap<String, u64>,
}

pub struct Runtime<'a> {
    pub shared: &'a Shared<'a>,
    pub built: &'a Built,
    pub memory: Blocks,
    pub modules: Vec<Module>,
    pub paces: Paces,
    pub streams: Streams,
}

impl Runtime<'_> {
    pub fn add(&mut self, code: Compiled) -> Result<u64> {
        let index = self.modules.len() as u64;
        let functions = code.module.functions.iter().map(|function| function.name.clone());
        let mut homes: BTreeMap<_, _> = functions.zip((FUNCTIONS + (index << 32)..).step_by(16)).collect();
        for variable in code.variables() {
            let address = self.memory.allocate(variable.bytes(), Home::Device)?;
            let address = address.with_context(|| format!("there is no room for `{}`", demangle(&variable.name)))?;
            self.memory.blocks.entry(address).and_modify(|block| block.is_variable = true);
            homes.insert(variable.name.clone(), address);
        }
        let module = Module { code, kernels: HashMap::new(), homes };
        module.initialize(&mut self.memory)?;
        self.modules.push(module);
        Ok(index)
    }

    pub fn load(&mut self, fat_binary: &[u8]) -> Result<u64> {
        let Built { nvcc, options, base, joined, .. } = self.built;
        let entry = fatbin::debug_ptx(fat_binary, u32::MAX).pop();
        let entry =
            entry.context("one of its objects was compiled elsewhere, and has no PTX with debug information")?;
        let main = joined.clone().unwrap_or_else(|| PathBuf::from(entry.source()));
        self.add(Compiled::read(lanewise_compile::adopt(
            entry.text()?,
            Build { main: &main, options: Some(options), base, nvcc: Some(nvcc) },
        )?)?)
    }

    /// C++ AMP names no module.
    pub fn kernel(&mut self, module: u64, symbol: &str) -> Result<(usize, Arc<Kernel>)> {
        let has_it = |module: &Module| module.code.entries().any(|entry| entry.name == symbol);
        let index = usize::try_from(module).ok().filter(|&index| index < self.modules.len());
        let index = index.or_else(|| self.modules.iter().position(has_it)).context("the program has no such kernel")?;
        let Module { code, kernels, .. } = &mut self.modules[index];
        if !kernels.contains_key(symbol) {
            kernels.insert(symbol.to_owned(), Kernel::new(code, symbol)?);
        }
        Ok((index, kernels[symbol].clone()))
    }
}

impl Module {
    pub fn initialize(&self, memory: &mut Blocks) -> Result<()> {
        self.code
            .variables()
            .try_for_each(|variable| memory.store(self.homes[&variable.name], &first_bytes(variable, &self.homes)))
    }
}
