//! Memory by its source names: the buffers and arrays of a run, and what to call an address in one.

use lanewise_expr::{builtin_type, find_member};
use lanewise_ptx::Space;
use lanewise_symbols::{Location, Scalar, ScopeId, Symbols, Type, Variable, demangle};
use lanewise_trace::{Address, Layout, Owner, Region};
use rustc_hash::FxHashMap;

use crate::Error;
use crate::subject::Subject;

/// A buffer as one argument sees it, or a variable.
#[derive(Clone)]
pub struct Array<'a> {
    /// Unique in its run.
    pub name: String,
    /// A variable's own name, and the function that declares it.
    pub declared_as: Option<(String, String)>,
    pub region: &'a Region,
    /// Inside the region, where an argument points into the middle of an allocation.
    pub start: Address,
    pub element: Type,
    /// Outermost first. Empty for a variable that is no array.
    pub shape: Vec<u64>,
    /// The kernel argument, and the offset in it, of the pointer to it.
    pub argument: Option<(u32, u32)>,
    pub is_user: bool,
}

impl<'a> Array<'a> {
    fn over(name: String, region: &'a Region, start: u64, ty: &Type, given_shape: &[u64]) -> Self {
        let (element, lengths) = ty.dimensions();
        let element = if element.bytes() == 0 { Scalar::U8.into() } else { element.clone() };
        let mut shape: Vec<u64> = lengths.into_iter().map(|length| length.unwrap_or(0)).collect();
        let length = (region.addresses.end - start) / element.bytes();
        if given_shape.len() > 1 && given_shape.iter().product::<u64>() == length {
            shape = given_shape.to_vec();
        } else if let [outermost, inner @ ..] = &mut shape[..] {
            *outermost = length / inner.iter().product::<u64>().max(1);
        }
        Self { name, declared_as: None, region, start: Address(start), element, shape, argument: None, is_user: true }
    }

    pub fn len(&self) -> u64 {
        self.shape.iter().product()
    }

    pub fn address_of(&self, index: u64) -> Address {
        self.start + index.wrapping_mul(self.element.bytes())
    }

    pub fn location_of(&self, index: u64) -> lanewise_expr::Location {
        lanewise_expr::Location::Memory(self.address_of(index).0)
    }

    /// The flat index of the element that an address is in, or would be in.
    pub fn index_of(&self, address: Address) -> i64 {
        (address.past(self.start) as i64).div_euclid(self.element.bytes() as i64)
    }

    /// `tile[3][1]` or `in[777000]`.
    pub fn element_name(&self, mut index: i64) -> String {
        let mut text = String::new();
        for &length in self.shape.iter().skip(1).rev() {
            text = format!("[{}]{text}", index.rem_euclid(length.max(1) as i64));
            index = index.div_euclid(length.max(1) as i64);
        }
        let outermost = if self.shape.is_empty() && index == 0 { String::new() } else { format!("[{index}]") };
        format!("{}{outermost}{text}", self.name)
    }

    /// An element's name, or a member's such as `cells[2].mass`.
    pub fn name_at(&self, symbols: &Symbols, address: Address, bytes: u64) -> String {
        let index = self.index_of(address);
        let within = address.past(self.address_of(index as u64));
        self.element_name(index) + &part_at(symbols, &self.element, within, bytes).0
    }
}

/// The path to the smallest member or element that holds these bytes of a value, with its type and offset.
pub fn part_at(symbols: &Symbols, ty: &Type, offset: u64, bytes: u64) -> (String, Type, u64) {
    let mut path = String::new();
    let mut ty = ty.clone();
    let mut start = 0;
    for _ in 0..32 {
        let within = offset - start;
        let holds = |at: u64, inner: &Type| at <= within && within + bytes <= at.saturating_add(inner.bytes());
        let indexed = |of: Type| {
            Some(within.checked_div(of.bytes())?).map(|index| (format!("[{index}]"), index * of.bytes(), of))
        };
        let inner = match ty.plain() {
            Type::Record { id, .. } => symbols
                .members(*id)
                .iter()
                .find(|member| member.bits.is_none() && holds(member.offset, &member.ty))
                .map(|member| {
                    (
                        if member.is_transparent { String::new() } else { format!(".{}", member.name) },
                        member.offset,
                        member.ty.clone(),
                    )
                }),
            Type::Array { of, .. } => indexed(Type::clone(of)),
            Type::Vector { of, .. } => indexed((*of).into()),
            _ => None,
        };
        let Some((step, at, inner)) = inner.filter(|(_, at, inner)| holds(*at, inner)) else { break };
        path = path + &step;
        ty = inner;
        start += at;
    }
    (path, ty, start)
}

fn flexible(of: Type) -> Type {
    Type::Array { of: of.into(), length: None }
}

/// Of the user's arrays that share a name, each function's goes by `function::name`. Any that still share one are
/// numbered from the second on.
fn tell_apart(arrays: &mut [Array]) {
    let names: Vec<_> = arrays.iter().filter(|array| array.is_user).map(|array| array.name.clone()).collect();
    for array in
        arrays.iter_mut().filter(|array| !array.is_user || names.iter().filter(|name| **name == array.name).count() > 1)
    {
        if let Some((name, function)) = array.declared_as.as_ref().filter(|(_, function)| !function.is_empty())
            && names.contains(&array.name)
        {
            array.name = format!("{function}::{name}");
        }
    }
    let mut counts = FxHashMap::<String, u32>::default();
    for array in arrays {
        let count = *counts.entry(array.name.clone()).and_modify(|count| *count += 1).or_insert(1);
        if count > 1 {
            array.name = format!("{}#{count}", array.name);
        }
    }
}

impl Subject {
    /// The type and value of the pointer to the elements of a C++ AMP array, from a lambda's reference to it.
    fn captured_array(&self, reference: &Type, address: Option<u64>) -> Option<(Type, u64)> {
        let Type::Reference(array) = reference.plain() else { return None };
        let data = find_member(&self.symbols, array, "__data")?;
        let allocation = &self.launch.allocations[self.launch.allocation_at(address?)?];
        let bytes = allocation.bytes.get((address? - allocation.address + data.offset) as usize..)?.first_chunk()?;
        Some((data.ty, u64::from_le_bytes(*bytes)))
    }

    fn argument_arrays<'a>(&self, layout: &'a Layout) -> Vec<Array<'a>> {
        let mut arrays = Vec::new();
        for (index, parameter) in
            self.symbols.kernel(&self.launch.kernel).iter().flat_map(|kernel| &kernel.parameters).enumerate()
        {
            for (offset, path, ty) in self.symbols.pointers_in(&parameter.ty) {
                // An image argument points at a description of its pixels.
                let pointer = self
                    .launch
                    .pointer_in(index, offset as usize)
                    .map(|given| self.launch.pixels_of(given).unwrap_or(given));
                let (path, ty, pointer) = match self.captured_array(&ty, pointer) {
                    Some((ty, elements)) => (format!("{path}.__data"), ty, Some(elements)),
                    None => (path, ty, pointer),
                };
                let allocation = pointer.and_then(|pointer| self.launch.allocation_at(pointer));
                let owner = allocation.map_or(Owner::LocalArgument(index as u32), |at| Owner::Allocation(at as u32));
                let (Some(region), Some(pointee)) = (layout.region_of(&owner), ty.pointee()) else { continue };
                let allocation = allocation.map(|at| &self.launch.allocations[at]);
                let named = allocation.and_then(|allocation| allocation.element.as_deref());
                let element =
                    named.and_then(|name| self.symbols.named_types.get(name).cloned().or_else(|| builtin_type(name)));
                // A C++ AMP view goes by the name that the lambda captured it under.
                let name = match path.strip_suffix(".__data") {
                    Some(view) => view.rsplit('.').next().unwrap_or(view).to_owned(),
                    None => format!("{}{path}", parameter.name),
                };
                let ty = flexible(element.unwrap_or_else(|| pointee.clone()));
                let start = pointer.unwrap_or(region.addresses.start);
                let array =
                    Array::over(name, region, start, &ty, allocation.map_or(&[], |allocation| &allocation.shape));
                arrays.push(Array { argument: Some((index as u32, offset as u32)), ..array });
            }
        }
        arrays
    }

    fn variable_array<'a>(&self, region: &'a Region, symbol: &str) -> Array<'a> {
        let symbols = &self.symbols;
        let locals = (0..symbols.scopes.len() as u32).map(ScopeId).flat_map(|scope| {
            let function = symbols.scope(symbols.frame_of(scope)).kind.name();
            symbols.scope(scope).variables.iter().map(move |variable| (variable, function))
        });
        let is_named = |(variable, _): &(&Variable, &str)| matches!(&variable.locations[..], [(_, Location::Symbol(name, 0))] if name == symbol);
        let over = |name, ty: &Type| Array::over(name, region, region.addresses.start, ty, &[]);
        // nvcc lists some functions' shared arrays among the globals, where only their symbols tell whose they are.
        let qualified = demangle(symbol);
        let owner = qualified.rsplit_once("::").filter(|_| symbol.starts_with("_ZZ")).map_or("", |(owner, _)| owner);
        let owner = owner.rsplit_once('(').map_or(owner, |(function, _)| function);
        match locals.chain(symbols.globals.iter().map(|variable| (variable, owner))).find(is_named) {
            Some((variable, function)) => Array {
                is_user: variable.declared.is_some_and(|line| symbols.is_user(line)),
                declared_as: Some((variable.name.clone(), function.to_owned())),
                ..over(variable.name.clone(), &variable.ty)
            },
            None => Array { is_user: false, ..over(qualified.clone(), &flexible(Type::Void)) },
        }
    }

    /// Arguments first. Every region has at least one.
    pub fn arrays<'a>(&self, layout: &'a Layout) -> Vec<Array<'a>> {
        let mut arrays = self.argument_arrays(layout);
        for region in &layout.regions {
            let (name, element, shape) = match &region.owner {
                _ if arrays.iter().any(|array| array.region.owner == region.owner) => continue,
                Owner::Variable(symbol) => {
                    arrays.push(self.variable_array(region, symbol));
                    continue;
                }
                Owner::Allocation(index) => {
                    let allocation = &self.launch.allocations[*index as usize];
                    (
                        allocation.name.clone(),
                        allocation.element.as_deref().and_then(builtin_type),
                        &allocation.shape[..],
                    )
                }
                Owner::LocalArgument(index) => (format!("arg{index}"), None, &[][..]),
                Owner::Heap => ("heap".to_owned(), None, &[][..]),
            };
            let array =
                Array::over(name, region, region.addresses.start, &flexible(element.unwrap_or(Type::Void)), shape);
            arrays.push(Array { is_user: region.owner != Owner::Heap, ..array });
        }
        tell_apart(&mut arrays);
        arrays
    }

    pub fn array_named<'a>(&self, layout: &'a Layout, name: &str) -> Result<Array<'a>, Error> {
        let arrays = self.arrays(layout);
        arrays.iter().find(|array| array.name == name).cloned().ok_or_else(|| {
            let names: Vec<_> = arrays.iter().filter(|array| array.is_user).map(|array| array.name.as_str()).collect();
            Error::NotFound(format!(
                "this launch has no buffer `{name}`; it has {}",
                if names.is_empty() { "none".to_owned() } else { names.join(", ") }
            ))
        })
    }
}

/// The array that an address is in: of several views of one allocation, the one that starts nearest below it.
pub fn array_at<'a, 'b>(arrays: &'b [Array<'a>], address: Address) -> Option<&'b Array<'a>> {
    arrays.iter().filter(|array| address.is_in(&array.region.addresses)).min_by_key(|array| address.past(array.start))
}

pub fn space_name(subject: &Subject, space: Space) -> &'static str {
    match (space, subject.program.language) {
        (Space::Shared, lanewise_program::Language::OpenCl) => "local",
        (Space::Shared, lanewise_program::Language::Amp) => "tile_static",
        (Space::Const, _) => "constant",
        _ => space.name(),
    }
}
