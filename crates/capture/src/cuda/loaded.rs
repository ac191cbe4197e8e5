//! A kernel as one context has it: where its variables and functions are, and so how to make a launch of it whole.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::{Result, ensure};
use lanewise_launch::Launch;
use lanewise_plan::{Action, Callee};
use lanewise_ptx::{Function, Initializer, Operand, Space, Variable};
use lanewise_symbols::demangle;
use lanewise_trace::{Checks, FaultKind};

use super::allocations::{Allocations, follow};
use super::device::{Device, Offer};
use super::lookup::Found;
use super::textures::Use;
use crate::Host;
use crate::copy::gather::{Extent, Memory, extent_at, gather, holds, words};
use crate::copy::kernel::Kernel;
use crate::copy::places::{first_bytes, has_addresses};
use crate::python::Rebuilt;
use crate::shared::Shared;
use crate::wire::Wire;

/// No access through a pointer into the device's heap goes further from it than this.
const MAX_BLOCK_BYTES: u64 = 1 << 30;

pub struct Loaded {
    pub kernel: Arc<Kernel>,
    /// Those that the program has, by their names here.
    pub variables: BTreeMap<String, Extent>,
    pub reads_textures: bool,
    /// Of the global variables, and of the functions and strings that initializers give away.
    addresses: BTreeMap<String, u64>,
    rebuilt: Option<Arc<Rebuilt>>,
}

impl Loaded {
    /// Such a kernel has no variables that the host can change.
    pub fn of_python(rebuilt: Arc<Rebuilt>) -> Self {
        Self {
            kernel: rebuilt.kernel.clone(),
            variables: BTreeMap::new(),
            reads_textures: false,
            addresses: BTreeMap::new(),
            rebuilt: Some(rebuilt),
        }
    }

    /// Adds the variables to `allocations`, since a pointer from `cudaGetSymbolAddress` is into none.
    pub fn new(
        Found { kernel, variables: names }: Found,
        wire: &mut Wire,
        allocations: &mut Allocations,
    ) -> Result<Self> {
        let reads_textures = [Use::Texture, Use::Surface].iter().any(|usage| usage.is_in(&kernel));
        let mut variables = BTreeMap::new();
        let mut addresses = BTreeMap::new();
        for variable in kernel.compiled.variables() {
            let Some(programs_name) = names.get(&variable.name) else { continue };
            wire.order("variable", &[])?.put_bytes(programs_name.as_bytes())?;
            // The compiler removes a variable that never changes.
            let [address @ 1..=u64::MAX, bytes] = wire.words()? else { continue };
            ensure!(
                bytes == variable.bytes(),
                "`{}` has changed in size since the program was built\nhelp: build it again",
                demangle(&variable.name)
            );
            follow(allocations, "allocated", address, bytes)?;
            addresses.extend((variable.space == Space::Global).then(|| (variable.name.clone(), address)));
            variables.insert(variable.name.clone(), Extent { address, bytes, is_written: true });
        }
        let mut loaded = Self { kernel, variables, reads_textures, addresses, rebuilt: None };
        if loaded.tables().next().is_some() {
            loaded.read_tables(&mut Device::settled(wire, allocations)?)?;
        }
        Ok(loaded)
    }

    /// The variables whose initializers hold whole addresses.
    fn tables(&self) -> impl Iterator<Item = (&Variable, Extent)> {
        let tables =
            self.kernel.compiled.variables().filter(|variable| has_addresses(variable) && variable.ty.bytes() == 8);
        tables.filter_map(|table| Some((table, *self.variables.get(&table.name)?)))
    }

    /// The driver tells nobody where a device function or a string is, but a table that began with its address does.
    /// The program may have changed a table since. Then either tables disagree, or a kernel took an address itself.
    fn read_tables(&mut self, device: &mut Device) -> Result<()> {
        let module = &self.kernel.compiled.module;
        let moves = module
            .functions
            .iter()
            .flat_map(Function::instructions)
            .filter(|(_, instruction)| instruction.op().is_move());
        let mut moved = moves.flat_map(|(_, instruction)| &instruction.operands).filter_map(Operand::symbol);
        let takes_addresses = moved.any(|name| module.function(name).is_some());
        let mut pairs = BTreeSet::new();
        for (table, extent) in self.tables() {
            let is_vtable = table.name.starts_with("_ZTV");
            for (initial, word) in table.initial.iter().zip(words(&device.read(extent)?)) {
                let Initializer::Address { symbol, offset, .. } = initial else { continue };
                let is_told = match module.function(symbol) {
                    Some(_) => is_vtable || !takes_addresses,
                    None => symbol.starts_with('$') && extent_at(device.allocations, word).is_none(),
                };
                pairs.extend((is_told && word != 0).then(|| (symbol.clone(), word.wrapping_add_signed(-offset))));
            }
        }
        let (names, addresses): (BTreeSet<_>, BTreeSet<_>) = pairs.iter().cloned().unzip();
        if names.len() == pairs.len() && addresses.len() == pairs.len() {
            self.addresses.extend(pairs);
        }
        Ok(())
    }

    pub fn copy(&self, offer: &Offer, memory: &mut dyn Memory, shared: &Shared) -> Result<Launch> {
        let mut launch = offer.configuration.launch(&self.kernel, shared.options.fuel);
        if let Some(rebuilt) = &self.rebuilt {
            rebuilt.adapt(&mut launch, &offer.configuration.arguments)?;
        }
        launch.places.symbols = self.addresses.clone();
        for variable in self.kernel.compiled.variables() {
            let Some(&extent) = self.variables.get(&variable.name) else { continue };
            let bytes = memory.read(extent)?;
            if (has_addresses(variable) && self.kernel.names(&variable.name))
                || bytes != first_bytes(variable, &self.addresses)
            {
                launch.variables.insert(variable.name.clone(), bytes);
            }
        }
        gather(&self.kernel, &mut launch, memory, shared.options.max_bytes)?;
        Ok(launch)
    }

    /// The device's heap is not always found, and not every function's address is known. A launch that follows a pointer to
    /// either would fault in its replay through no fault of its own.
    pub fn check_pointers(&self, launch: &Launch, has_heap: bool, host: &dyn Host) -> Result<()> {
        let mut steps = self.kernel.plan.functions.iter().flat_map(|function| &function.steps);
        let calls_by_pointer =
            steps.any(|step| matches!(&step.action, Action::Call(call) if matches!(call.callee, Callee::Pointer(_))));
        if !has_heap && !calls_by_pointer && !self.kernel.variables.iter().any(has_addresses) {
            return Ok(());
        }
        let is_dangling = |word: u64| word >> 32 != 0 && launch.allocation_at(word).is_none();
        let is_doubtful = |kind: &FaultKind| match *kind {
            FaultKind::OutOfBounds { address } | FaultKind::BadFree { address } => {
                holds(launch, |word| address.wrapping_sub(word) < MAX_BLOCK_BYTES && is_dangling(word))
            }
            _ => *kind == FaultKind::Trap && calls_by_pointer,
        };
        ensure!(
            !self.kernel.run(launch, Checks::default(), host)?.faults.iter().any(|fault| is_doubtful(&fault.kind)),
            "it follows a pointer that lanewise cannot place, such as one to a device function or from a kernel's malloc or new\n\
             help: give `lanewise run` the program's .cu files instead, since its own runtime knows where those are"
        );
        Ok(())
    }
}
