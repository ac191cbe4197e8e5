//! Makes the buffers that pointers point at. One launch file always gives the same bytes at the same addresses.

use lanewise_symbols::{Scalar, Type};
use serde_json::{Map, Value};

use super::Encoder;
use super::generate::{Buffer, generate, repeat};
use crate::error::{check_keys, fail, shown, unknown};
use crate::layout::{Leaf, leaves};
use crate::number::{self, Number};
use crate::{Allocation, Array, Error, Permission};

const FIRST_ADDRESS: u64 = 0x6000_0000_0000;
/// A GPU maps memory in pages of this size.
const ALIGNMENT: u64 = 2 << 20;
/// A wild index lands between buffers, not in a neighbour.
const GAP: u64 = 1 << 30;
const MAX_BUFFERS: usize = 4096;
const MAX_REHEARSED_BYTES: u64 = 64 << 10;
const KEYS: &[&str] =
    &["access", "len", "shape", "type", "fill", "values", "iota", "step", "random", "min", "max", "file", "alias"];

type Table = Map<String, Value>;

impl Encoder<'_> {
    pub fn pointer(&mut self, name: &str, ty: &Type, to: &Type, value: &Value) -> Result<u64, Error> {
        let table = match value {
            Value::Null => return Ok(0),
            Value::String(word) if matches!(word.as_str(), "null" | "nullptr" | "NULL" | "0x0") => return Ok(0),
            Value::Object(table) if table.contains_key("alias") => return self.alias(name, to, table),
            Value::Object(table) if table.contains_key("local_len") => {
                fail!("`{name}` is a {ty}, not a __local argument, so give `len` in place of `local_len`")
            }
            Value::Object(table) => table,
            Value::Array(_) => &Table::from_iter([("values".to_owned(), value.clone())]),
            other => fail!(
                "`{name}` is a {ty}, so give a buffer such as `{{ len = 64, fill = 0 }}` or \"null\", not {}",
                shown(other)
            ),
        };
        check_keys(&format!("the buffer `{name}`"), table, KEYS)?;
        let stated = table.get("type").map(|word| self.type_named(name, word)).transpose()?;
        let array = self.array_in(name, stated.as_ref().unwrap_or(to), table)?;
        let retyped = match stated {
            Some(stated) => Some(stated),
            None if *to.plain() != Type::Void => None,
            None => match array.as_ref().and_then(Array::scalar) {
                Some(scalar) => Some(scalar.into()),
                None if !array.as_ref().is_some_and(Array::is_text)
                    && ["values", "iota", "random"].iter().all(|&key| !table.contains_key(key)) =>
                {
                    Some(Scalar::U8.into())
                }
                None => fail!("`{name}` is a {ty}, so say what its elements are, as in `type = \"float\"`"),
            },
        };
        let buffer = Buffer { name, element: retyped.as_ref().unwrap_or(to), table };
        let (bytes, shape) = self.contents(buffer, array, None)?;
        let is_written = ["fill", "values", "iota", "random", "file"].iter().any(|&key| table.contains_key(key));
        let address = self.allocate(name, bytes, is_written, retyped.map(|ty| ty.to_string()), shape)?;
        match table.get("access") {
            None => {}
            Some(word) if *word == "read-only" => _ = self.permissions.insert(address, Permission::ReadOnly),
            Some(word) if *word == "write-only" => _ = self.permissions.insert(address, Permission::WriteOnly),
            Some(other) => fail!("`{name}.access` is \"read-only\" or \"write-only\", not {}", shown(other)),
        }
        Ok(address)
    }

    /// Gives its address.
    pub fn allocate(
        &mut self,
        name: &str,
        bytes: Vec<u8>,
        is_written: bool,
        element: Option<String>,
        shape: Vec<u64>,
    ) -> Result<u64, Error> {
        if self.allocations.len() == MAX_BUFFERS {
            fail!("a launch has at most {MAX_BUFFERS} buffers");
        }
        let after = |last: &Allocation| (last.addresses().end + GAP).next_multiple_of(ALIGNMENT);
        let address = self.allocations.last().map_or(FIRST_ADDRESS, after);
        self.allocations.push(Allocation { name: name.to_owned(), address, bytes, is_written, element, shape });
        Ok(address)
    }

    /// An array inside a struct or a variable, written as a buffer is.
    pub fn array_contents(&mut self, name: &str, element: &Type, length: u64, table: &Table) -> Result<Vec<u8>, Error> {
        check_keys(&format!("the array `{name}`"), table, &KEYS[4..KEYS.len() - 1])?;
        let array = self.array_in(name, element, table)?;
        Ok(self.contents(Buffer { name, element, table }, array, Some(length))?.0)
    }

    fn alias(&self, name: &str, element: &Type, table: &Table) -> Result<u64, Error> {
        check_keys(&format!("the alias `{name}`"), table, &["alias", "offset"])?;
        let wanted = table["alias"].as_str().unwrap_or_default();
        let Some(allocation) = self.allocations.iter().find(|allocation| allocation.name == wanted) else {
            let names: Vec<&str> = self.allocations.iter().map(|allocation| allocation.name.as_str()).collect();
            return Err(unknown(&format!("before `{name}`, the launch"), "buffer", wanted, &names));
        };
        let stride = element.bytes().max(1);
        let offset = |value| number::count(&format!("{name}.offset"), value, allocation.bytes.len() as u64 / stride);
        Ok(allocation.address + table.get("offset").map_or(Ok(0), offset)? * stride)
    }

    fn type_named(&self, name: &str, word: &Value) -> Result<Type, Error> {
        let named = &self.binding.symbols.named_types;
        let found =
            word.as_str().and_then(|word| number::scalar_named(word).map(Type::from).or(named.get(word).cloned()));
        found.ok_or_else(|| {
            Error(format!(
                "`{name}.type` is {}, which is neither a scalar type nor one that the kernel uses",
                shown(word)
            ))
        })
    }

    fn array_in(&self, name: &str, element: &Type, table: &Table) -> Result<Option<Array>, Error> {
        let Some(file) = table.get("file") else { return Ok(None) };
        let Some(file) = file.as_str() else { fail!("`{name}.file` must be a file's name, not {}", shown(file)) };
        let letters = match element.plain() {
            Type::Void => Some(Scalar::U8),
            Type::Scalar(byte @ (Scalar::I8 | Scalar::U8)) => Some(*byte),
            _ => None,
        };
        let array = (self.binding.read_file)(file).and_then(|bytes| Array::from_file(file, bytes, letters));
        array.map(Some).map_err(|reason| Error(format!("cannot read `{file}` for `{name}`: {reason}")))
    }

    /// The bytes, and the shape if there is one.
    fn contents(
        &mut self,
        buffer: Buffer,
        array: Option<Array>,
        fixed: Option<u64>,
    ) -> Result<(Vec<u8>, Vec<u64>), Error> {
        let Buffer { name, element, table } = buffer;
        let stride = element.bytes();
        if stride == 0 {
            fail!(
                "the size of {element} is unknown, so say what the elements of `{name}` are, as in `type = \"float\"`"
            );
        }
        let sources: Vec<&str> =
            ["values", "iota", "random", "file", "fill"].into_iter().filter(|&key| table.contains_key(key)).collect();
        if sources.len() > 1 && sources != ["values", "fill"] {
            fail!("`{name}` has both `{}` and `{}`: give one", sources[0], sources[1]);
        }
        for (key, owner) in [("step", "iota"), ("min", "random"), ("max", "random")] {
            if table.contains_key(key) && !table.contains_key(owner) {
                fail!("`{name}.{key}` means nothing without `{owner}`");
            }
        }
        let leaves = leaves(self.binding.symbols, element);
        let (items, mut shape) = table.get("values").map(|values| items(buffer, &leaves, values)).transpose()?.unzip();
        let mut found = items.as_ref().map(Items::len);
        let array = array.map(|array| array.fit(name, self.binding.symbols, element)).transpose()?;
        if let Some(array) = &array {
            found = Some(array.bytes.len() as u64 / stride);
            shape = Some(array.shape.clone());
        }

        let mut stated =
            table.get("len").map(|len| number::count(&format!("{name}.len"), len, u64::MAX)).transpose()?;
        if let Some(extents) = table.get("shape") {
            let Some(extents) = extents.as_array() else { fail!("`{name}.shape` must be a list, such as [64, 32]") };
            let extents = extents.iter().map(|extent| number::count(&format!("{name}.shape"), extent, u64::MAX));
            let extents: Vec<u64> = extents.collect::<Result<_, _>>()?;
            let product = extents.iter().copied().fold(1, u64::saturating_mul);
            if let Some(len) = stated.replace(product).filter(|&len| len != product) {
                fail!("`{name}` has `len = {len}`, but its shape {extents:?} holds {product} elements");
            }
            shape = Some(extents);
        }
        let Some(length) = fixed.or(stated).or(found) else { fail!("`{name}` needs `len`, its number of elements") };
        if let Some(found) = found.filter(|&found| found > length || (found < length && !table.contains_key("fill"))) {
            let help = if found < length && array.is_none() { "; add `fill` for the rest" } else { "" };
            fail!("`{name}` has {length} elements of type {element}, but {found} are given{help}");
        }
        let Some(left) = self.bytes_left.checked_sub(length.saturating_mul(stride)) else {
            fail!("`{name}` is too large: a launch's buffers may take {} MiB in all", self.binding.max_bytes >> 20);
        };
        self.bytes_left = left;
        if self.is_rehearsal && length * stride > MAX_REHEARSED_BYTES {
            // Zeros take no memory until they are touched.
            return Ok((vec![0; (length * stride) as usize], Vec::new()));
        }

        let mut bytes = match (array, table.get("fill")) {
            (Some(array), _) => array.bytes,
            (_, Some(fill)) => repeat(&self.filler(buffer, &leaves, fill)?, length as usize),
            _ => vec![0; (length * stride) as usize],
        };
        match items {
            Some(Items::Elements(items)) => {
                for (index, (item, place)) in items.into_iter().zip(bytes.chunks_mut(stride as usize)).enumerate() {
                    place.fill(0);
                    self.write(&format!("{name}[{index}]"), element, None, item, place)?;
                }
            }
            Some(Items::Numbers(numbers, _)) => {
                let places = (0..).flat_map(|index| leaves.iter().map(move |leaf| (index, leaf)));
                for (number, (index, leaf)) in numbers.into_iter().zip(places) {
                    let place = &mut bytes[index * stride as usize + leaf.offset..];
                    self.write(&format!("{name}[{index}]"), &leaf.scalar.into(), leaf.bits, number, place)?;
                }
            }
            None => generate(buffer, &leaves, &mut bytes)?,
        }
        let is_whole = |shape: &Vec<u64>| shape.len() > 1 && shape.iter().product::<u64>() == length;
        Ok((bytes, shape.filter(is_whole).unwrap_or_default()))
    }

    /// One element. A lone number goes into every number of a struct or vector.
    fn filler(
        &mut self,
        Buffer { name, element, .. }: Buffer,
        leaves: &[Leaf],
        fill: &Value,
    ) -> Result<Vec<u8>, Error> {
        let name = format!("{name}.fill");
        if element.scalar().is_some() && element.pointee().is_none() || Number::of(fill).is_none() {
            return self.bytes_of(&name, element, fill);
        }
        let mut bytes = vec![0; element.bytes() as usize];
        for leaf in leaves {
            self.write(&name, &leaf.scalar.into(), leaf.bits, fill, &mut bytes[leaf.offset..])?;
        }
        Ok(bytes)
    }
}

enum Items<'a> {
    Elements(Vec<&'a Value>),
    /// The numbers of structs or vectors in one flat list, and how many make an element.
    Numbers(Vec<&'a Value>, usize),
}

impl Items<'_> {
    fn len(&self) -> u64 {
        match self {
            Self::Elements(items) => items.len() as u64,
            Self::Numbers(numbers, per_element) => (numbers.len() / per_element) as u64,
        }
    }
}

/// Rows of scalars, as in `[[1, 2], [3, 4]]`, also give the buffer its shape.
fn items<'a>(
    Buffer { name, element, .. }: Buffer,
    leaves: &[Leaf],
    values: &'a Value,
) -> Result<(Items<'a>, Vec<u64>), Error> {
    let Some(list) = values.as_array() else { fail!("`{name}.values` must be a list, not {}", shown(values)) };
    let mut items: Vec<&Value> = list.iter().collect();
    let mut shape = vec![list.len() as u64];
    if element.scalar().is_none() && !leaves.is_empty() && items.iter().all(|item| Number::of(item).is_some()) {
        if !items.len().is_multiple_of(leaves.len()) {
            fail!("each {element} of `{name}` holds {} numbers, and {} are given", leaves.len(), items.len());
        }
        return Ok((Items::Numbers(items, leaves.len()), Vec::new()));
    }
    while element.scalar().is_some() && element.pointee().is_none() {
        let Some(width) = items.first().and_then(|row| row.as_array()).map(Vec::len) else { break };
        if items.iter().any(|row| row.as_array().map(Vec::len) != Some(width)) {
            fail!("the rows of `{name}.values` must all have {width} elements, as the first has");
        }
        items = items.into_iter().filter_map(Value::as_array).flatten().collect();
        shape.push(width as u64);
    }
    Ok((Items::Elements(items), shape))
}
