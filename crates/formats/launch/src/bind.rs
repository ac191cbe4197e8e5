//! Binds a launch file to a kernel: every parameter gets a value of its own type, and every value a parameter.

use std::collections::BTreeMap;

use lanewise_ptx::Space;
use lanewise_symbols::{KernelParameter, Location, Symbols, Type};
use serde_json::Value;

use crate::encode::{Binding, Encoder};
use crate::error::{check_keys, fail, unknown};
use crate::kernel::declaration;
use crate::{Argument, Error, Launch, Places, Spec, find_kernel, number, shape};

pub const DEFAULT_MAX_BYTES: u64 = 8 << 30;
/// The most that any GPU gives one block.
pub(crate) const MAX_SHARED_BYTES: u64 = 227 << 10;
/// The most that CUDA gives one thread.
const MAX_STACK_BYTES: u64 = 512 << 10;

impl Spec {
    pub fn bind(&self, binding: Binding) -> Result<Launch, Error> {
        self.bind_with(Encoder::new(binding))
    }

    /// Binds at little cost in time or memory, to learn whether the launch fits. Its large buffers are left zero.
    pub fn rehearse(&self, binding: Binding) -> Result<Launch, Error> {
        self.bind_with(Encoder { is_rehearsal: true, ..Encoder::new(binding) })
    }

    fn bind_with(&self, mut encoder: Encoder) -> Result<Launch, Error> {
        let binding = encoder.binding;
        let kernel = find_kernel(binding.symbols, self.kernel.as_deref())?;
        let shape = shape::read(self, binding.language, binding.module.function(&kernel.symbol))?;
        let with_help = |error: Error| Error(format!("{error}\nhelp: the kernel is {}", declaration(kernel)));
        let arguments = self.arguments(&kernel.parameters, &mut encoder).map_err(with_help)?;
        let variables = self.variables(binding.symbols, &mut encoder)?;
        Ok(Launch {
            dimensions: shape.dimensions,
            global_offset: shape.global_offset,
            shortfall: shape.shortfall,
            dynamic_shared_bytes: self.count("shared_bytes", MAX_SHARED_BYTES)?.unwrap_or(0) as u32,
            arguments,
            allocations: encoder.allocations,
            permissions: encoder.permissions,
            variables,
            fuel: self.count("fuel", u32::MAX.into())?.map(|fuel| fuel.max(1) as u32),
            cluster: shape.cluster,
            cooperative: self.flag("cooperative")?.unwrap_or(true),
            heap_bytes: self.count("heap_bytes", Places::HEAP_BYTES)?,
            stack_bytes: self.count("stack_bytes", MAX_STACK_BYTES)?.map(|bytes| bytes as u32),
            sub_group: shape.sub_group,
            ..Launch::new(&kernel.symbol, shape.grid, shape.block)
        })
    }

    fn arguments(&self, parameters: &[KernelParameter], encoder: &mut Encoder) -> Result<Vec<Argument>, Error> {
        if let Some(Value::Array(values)) = self.get("args") {
            if values.len() != parameters.len() {
                fail!("the launch lists {} arguments, and the kernel takes {}", values.len(), parameters.len());
            }
            return parameters
                .iter()
                .zip(values)
                .map(|(parameter, value)| encoder.sized_argument(parameter, value))
                .collect();
        }
        let given = self.section("args")?;
        let names: Vec<&str> = parameters.iter().map(|parameter| parameter.name.as_str()).collect();
        if let Some((wrong, _)) = given.clone().find(|(name, _)| !names.contains(&name.as_str())) {
            return Err(unknown("the kernel", "parameter", wrong, &names));
        }
        let value_of = |parameter: &KernelParameter| Some(given.clone().find(|(name, _)| **name == parameter.name)?.1);
        let missing = parameters.iter().filter(|parameter| {
            value_of(parameter).is_none() && parameter.default.is_none() && !encoder.is_empty(&parameter.ty)
        });
        let missing: Vec<String> = missing.map(|parameter| format!("`{}`", parameter.name)).collect();
        if !missing.is_empty() {
            fail!("`args` has no value for {}", missing.join(", "));
        }

        // An alias can only name a buffer that has been made.
        let mut order: Vec<usize> = (0..parameters.len()).collect();
        order.sort_by_key(|&index| value_of(&parameters[index]).is_some_and(|value| value.get("alias").is_some()));
        let mut arguments = vec![Argument::Bytes(Vec::new()); parameters.len()];
        for index in order {
            let parameter = &parameters[index];
            arguments[index] = match value_of(parameter) {
                None => {
                    let mut bytes = parameter.default.unwrap_or(0).to_le_bytes().to_vec();
                    bytes.resize(parameter.bytes as usize, 0);
                    Argument::Bytes(bytes)
                }
                Some(value) if parameter.pointee == Some(Space::Shared) => local_argument(parameter, value)?,
                Some(value) => {
                    let mut bytes = encoder.bytes_of(&parameter.name, &parameter.ty, value)?;
                    bytes.resize(parameter.bytes as usize, 0);
                    Argument::Bytes(bytes)
                }
            };
        }
        Ok(arguments)
    }

    fn variables(&self, symbols: &Symbols, encoder: &mut Encoder) -> Result<BTreeMap<String, Vec<u8>>, Error> {
        let in_memory = |symbol: &str| {
            let mut variables = encoder.binding.module.variables.iter();
            variables.any(|variable| variable.name == symbol && matches!(variable.space, Space::Global | Space::Const))
        };
        let settable = symbols.globals.iter().filter_map(|variable| match &variable.locations.first()?.1 {
            Location::Symbol(symbol, 0) if in_memory(symbol) => Some((variable, symbol)),
            _ => None,
        });
        let settable: Vec<_> = settable.collect();
        let mut values = BTreeMap::new();
        for (name, value) in self.section("variables")? {
            let exact = settable.iter().find(|(variable, _)| variable.name == *name);
            let in_namespace = || settable.iter().find(|(variable, _)| variable.name.ends_with(&format!("::{name}")));
            let Some((variable, symbol)) = exact.or_else(in_namespace) else {
                let users =
                    settable.iter().filter(|(variable, _)| variable.declared.is_none_or(|line| symbols.is_user(line)));
                let names: Vec<&str> = users.map(|(variable, _)| variable.name.as_str()).collect();
                return Err(unknown("the program", "device or constant variable", name, &names));
            };
            values.insert((*symbol).clone(), encoder.bytes_of(name, &variable.ty, value)?);
        }
        Ok(values)
    }
}

fn local_argument(parameter: &KernelParameter, value: &Value) -> Result<Argument, Error> {
    let name = &parameter.name;
    let (Some(table), Some(length)) = (value.as_object(), value.get("local_len")) else {
        fail!(
            "`{name}` is in local memory, so give only its number of elements, as in `{name} = {{ local_len = 64 }}`"
        );
    };
    check_keys(&format!("the local buffer `{name}`"), table, &["local_len"])?;
    let element_bytes = parameter.ty.pointee().map_or(1, Type::bytes).max(1);
    match number::count(&format!("{name}.local_len"), length, MAX_SHARED_BYTES / element_bytes)? {
        0 => fail!("`{name}.local_len` must be at least 1"),
        length => Ok(Argument::Local { bytes: (length * element_bytes) as u32 }),
    }
}
