//! What the vocabulary types of cuda::std, CUDA's headers and CuTe stand for, so that they show as people think of them.
//! A type is known by its name and by the numbers that it holds, in order. Where those do not fit, it is a plain record.

pub mod fragment;
mod spelling;

use lanewise_symbols::{Member, RecordId, Scalar, Symbols, Type};

use spelling::Spelling;

/// Bounds the walk through damaged debug information.
const MAX_DEPTH: u32 = 24;
const MAX_FIELDS: usize = 64;
const DYNAMIC_EXTENT: i128 = u64::MAX as i128;

/// A member, by its offset in the whole.
#[derive(Clone)]
pub struct Field {
    pub offset: i64,
    pub ty: Type,
}

/// Extents or strides, which CuTe nests.
#[derive(Clone)]
pub enum Integers {
    Static(i64),
    Dynamic(Field),
    /// It is static, and the debug information has only a typedef's name for it.
    Untold,
    Group(Vec<Integers>),
}

pub enum Strides {
    RowMajor,
    ColumnMajor,
    Given(Integers),
}

pub enum Form {
    /// `array`, whose field is one.
    Array(Field),
    Tuple(Vec<Field>),
    Optional {
        is_engaged: Field,
        value: Field,
    },
    Complex([Field; 2]),
    /// One or several numbers of eight bits.
    Float8 {
        is_e5m2: bool,
        count: u64,
    },
    /// CUTLASS's wrappers of 16-bit floats.
    Number(Scalar),
    Span {
        data: Field,
        length: Integers,
    },
    /// `mdspan`, or CuTe's `Tensor`. `data` is a pointer or an array.
    Tensor {
        data: Field,
        shape: Integers,
        strides: Strides,
    },
    Integers(Integers),
    Layout([Integers; 2]),
}

/// Names that only the implementation may use, so no class of the user's is mistaken for a library's.
fn is_reserved(name: &str) -> bool {
    name.starts_with("__") || name.starts_with("_M_")
}

/// The members that `is_leaf` stops at, through bases and nested records, with their names.
fn leaves<'a>(symbols: &'a Symbols, id: RecordId, is_leaf: &dyn Fn(&Member) -> bool) -> Vec<(&'a str, Field)> {
    let mut found = Vec::new();
    let mut pending: Vec<_> = symbols.members(id).iter().rev().map(|member| (member, 0i64, 0)).collect();
    for _ in 0..MAX_FIELDS * MAX_DEPTH as usize {
        let Some((member, start, depth)) = pending.pop() else { return found };
        let offset = start.wrapping_add_unsigned(member.offset);
        match member.ty.plain() {
            Type::Record { id, .. } if depth < MAX_DEPTH && !is_leaf(member) => {
                pending.extend(symbols.members(*id).iter().rev().map(|inner| (inner, offset, depth + 1)));
            }
            _ => found.push((&*member.name, Field { offset, ty: member.ty.clone() })),
        }
    }
    Vec::new()
}

fn fields(named: Vec<(&str, Field)>) -> Vec<Field> {
    named.into_iter().map(|(_, field)| field).collect()
}

/// An array of extents gives each of its elements.
fn integers_in(field: &Field) -> Vec<Field> {
    let Type::Array { of, length: Some(length @ ..=32) } = field.ty.plain() else { return vec![field.clone()] };
    (0..*length)
        .map(|index| Field { offset: field.offset + (index * of.bytes()) as i64, ty: Type::clone(of) })
        .collect()
}

fn next_integer(held: &mut dyn Iterator<Item = Field>) -> Option<Integers> {
    held.next()
        .filter(|field| matches!(field.ty.plain(), Type::Scalar(scalar) if !scalar.is_float()))
        .map(Integers::Dynamic)
}

fn extent(spelling: Spelling, held: &mut dyn Iterator<Item = Field>) -> Option<Integers> {
    match spelling.number()? {
        DYNAMIC_EXTENT => next_integer(held),
        extent => Some(Integers::Static(extent.try_into().ok()?)),
    }
}

/// `base` is spelt with the data handle, the mapping and the accessor.
fn mdspan(base: Spelling, held: Vec<Field>) -> Option<Form> {
    let ([_, mapping, accessor], [data, rest @ ..]) = (&base.arguments()[..], &held[..]) else { return None };
    (accessor.head() == "default_accessor" && data.ty.pointee().is_some()).then_some(())?;
    let mut integers = rest.iter().flat_map(integers_in);
    let extents = mapping.arguments().first()?.arguments();
    let shape: Vec<_> =
        extents.iter().skip(1).map(|&spelling| extent(spelling, &mut integers)).collect::<Option<_>>()?;
    let strides = match mapping.0.split("::mapping<").next().map(|layout| Spelling(layout).head())? {
        "layout_right" => Strides::RowMajor,
        "layout_left" => Strides::ColumnMajor,
        "layout_stride" => {
            Strides::Given(Integers::Group(shape.iter().map(|_| next_integer(&mut integers)).collect::<Option<_>>()?))
        }
        _ => return None,
    };
    integers.next().is_none().then(|| Form::Tensor { data: data.clone(), shape: Integers::Group(shape), strides })
}

fn cute_integers(spelling: Spelling, held: &mut dyn Iterator<Item = Field>) -> Option<Integers> {
    let fixed = |number: Spelling| Some(Integers::Static(number.number()?.try_into().ok()?));
    match spelling.head() {
        "tuple" => spelling
            .arguments()
            .into_iter()
            .map(|part| cute_integers(part, held))
            .collect::<Option<_>>()
            .map(Integers::Group),
        "C" => fixed(*spelling.arguments().first()?),
        "type" => Some(Integers::Untold),
        "int" | "long" | "long long" | "short" => next_integer(held),
        unsigned if unsigned.starts_with("unsigned") => next_integer(held),
        alias => fixed(Spelling(alias.strip_prefix('_')?)),
    }
}

fn cute_layout(parts: &[Spelling], held: &mut dyn Iterator<Item = Field>) -> Option<[Integers; 2]> {
    let &[shape, stride] = parts else { return None };
    Some([cute_integers(shape, held)?, cute_integers(stride, held)?])
}

/// `storage` is spelt with two flags, the layout and the engine.
fn cute_tensor(storage: Spelling, mut held: Vec<Field>) -> Option<Form> {
    let [_, _, layout, engine] = storage.arguments()[..] else { return None };
    let data = held.pop()?;
    let is_plain = match (engine.head(), &engine.arguments()[..], data.ty.plain()) {
        ("ViewEngine", [iterator], Type::Pointer { .. }) => {
            let is_tag = matches!(iterator.head(), "gmem_ptr" | "smem_ptr" | "rmem_ptr");
            let pointer = if is_tag { *iterator.arguments().first()? } else { *iterator };
            pointer.0.ends_with('*')
        }
        ("ArrayEngine", [_, count], Type::Array { length, .. }) => count.number() == length.map(i128::from),
        _ => false,
    };
    let mut integers = held.into_iter();
    let [shape, stride] = cute_layout(&layout.arguments(), &mut integers).filter(|_| layout.head() == "Layout")?;
    (is_plain && integers.next().is_none()).then_some(Form::Tensor { data, shape, strides: Strides::Given(stride) })
}

fn of_cute(symbols: &Symbols, id: RecordId, name: Spelling) -> Option<Form> {
    let cute_base = |id| symbols.base_spelling(id).filter(|base| base.starts_with("cute::")).map(Spelling);
    let held = fields(leaves(symbols, id, &|_| false));
    if let ("Tensor", [storage]) = (name.head(), symbols.members(id)) {
        let Type::Record { id, .. } = storage.ty.plain() else { return None };
        return cute_tensor(cute_base(*id)?, held);
    }
    // One that holds no number has no base either, and then its own name is all that there is.
    let base = cute_base(id);
    (base.is_some() || held.is_empty()).then_some(())?;
    let mut integers = held.into_iter();
    let form = match (name.head(), base) {
        ("Layout", base) => Form::Layout(cute_layout(&base.unwrap_or(name).arguments(), &mut integers)?),
        ("tuple", Some(base)) => {
            let parts = base.arguments().into_iter().skip(2).map(|part| cute_integers(part, &mut integers));
            Form::Integers(Integers::Group(parts.collect::<Option<_>>()?))
        }
        _ => Form::Integers(cute_integers(name, &mut integers)?),
    };
    integers.next().is_none().then_some(form)
}

fn of_standard_library(symbols: &Symbols, id: RecordId, name: Spelling) -> Option<Form> {
    let members = leaves(symbols, id, &|member| !member.is_transparent);
    (!members.is_empty() && members.iter().all(|(name, _)| is_reserved(name))).then_some(())?;
    let is_a = |field: &Field, scalar: Scalar| field.ty.scalar() == Some(scalar);
    match (name.head(), &fields(members)[..]) {
        ("array", [elements]) if matches!(elements.ty.plain(), Type::Array { .. }) => {
            Some(Form::Array(elements.clone()))
        }
        ("complex", [real, imaginary]) if real.ty.scalar().is_some_and(|part| is_a(imaginary, part)) => {
            Some(Form::Complex([real.clone(), imaginary.clone()]))
        }
        ("span", [data, rest @ ..]) if data.ty.pointee().is_some() => {
            let length = match rest {
                [length] => next_integer(&mut [length.clone()].into_iter()),
                _ => extent(*name.arguments().get(1)?, &mut std::iter::empty()),
            };
            Some(Form::Span { data: data.clone(), length: length? })
        }
        ("mdspan", _) => mdspan(Spelling(symbols.base_spelling(id)?), fields(leaves(symbols, id, &|_| false))),
        ("optional", [_, is_engaged]) if is_a(is_engaged, Scalar::Bool) => {
            let in_union = leaves(symbols, id, &|member| member.name == "__val_");
            let (_, value) = in_union.into_iter().find(|(name, _)| *name == "__val_")?;
            Some(Form::Optional { is_engaged: is_engaged.clone(), value })
        }
        ("tuple", [_]) => {
            let elements = leaves(symbols, id, &|member| member.name == "__value_");
            // An empty element takes no room, and then the rest would have the wrong positions.
            let is_whole =
                elements.len() == name.arguments().len() && elements.iter().all(|element| element.0 == "__value_");
            is_whole.then(|| Form::Tuple(fields(elements)))
        }
        _ => None,
    }
}

pub fn form_of(symbols: &Symbols, ty: &Type) -> Option<Form> {
    let &Type::Record { id, ref name, bytes } = ty.plain() else { return None };
    let has_storage = || bytes == 2 && matches!(symbols.members(id), [only] if only.name == "storage");
    let name = Spelling(name);
    match name.head() {
        "array" | "complex" | "span" | "mdspan" | "optional" => of_standard_library(symbols, id, name),
        "tuple" => of_standard_library(symbols, id, name).or_else(|| of_cute(symbols, id, name)),
        "Layout" | "Tensor" | "C" => of_cute(symbols, id, name),
        "half_t" if has_storage() => Some(Form::Number(Scalar::F16)),
        "bfloat16_t" if has_storage() => Some(Form::Number(Scalar::Bf16)),
        packed if packed.starts_with("__nv_fp8") && (packed.ends_with("_e4m3") || packed.ends_with("_e5m2")) => {
            Some(Form::Float8 { is_e5m2: packed.ends_with("_e5m2"), count: bytes.min(4) })
        }
        _ => None,
    }
}
