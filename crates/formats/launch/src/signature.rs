//! Describes what a kernel takes, so that a form can ask for it.

use lanewise_ptx::Space;
use lanewise_symbols::{Kernel, Scalar, Symbols, Type};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::image::Handle;
use crate::kernel::declaration;
use crate::layout::{flat_members, positional};

/// Past this a form is no help, and a linked list would never end.
const MAX_DEPTH: usize = 5;
pub(crate) const EXAMPLE_LENGTH: u32 = 256;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct Signature {
    pub name: String,
    /// The mangled name, which also tells overloads apart.
    pub symbol: String,
    /// `scale(const float *in, int n)`
    pub declaration: String,
    pub line: Option<u32>,
    pub parameters: Vec<Field>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct Field {
    pub name: String,
    /// As the source spells it.
    #[serde(rename = "type")]
    pub ty: String,
    #[cfg_attr(feature = "schema", schema(no_recursion))]
    pub form: Form,
    /// A value that a launch would accept.
    pub example: Value,
}

/// How a value is written in a launch.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
#[serde(tag = "kind", rename_all = "lowercase")]
#[cfg_attr(feature = "schema", schema(no_recursion))]
pub enum Form {
    Bool,
    Integer {
        bits: u32,
        signed: bool,
    },
    Float,
    Enum {
        names: Vec<String>,
    },
    /// `element` is absent behind `void *`, where the launch gives a `type`.
    Buffer {
        element: Option<Box<Form>>,
        element_type: String,
        is_const: bool,
    },
    /// An OpenCL `__local` argument, which takes `local_len`.
    Local,
    List {
        element: Box<Form>,
        length: u64,
    },
    Struct {
        members: Vec<Field>,
    },
    /// A form cannot ask for it.
    Other,
}

impl Signature {
    pub fn of(kernel: &Kernel, symbols: &Symbols) -> Self {
        let parameters = kernel.parameters.iter().map(|parameter| {
            let is_local = parameter.pointee == Some(Space::Shared);
            let form = if is_local { Form::Local } else { form(symbols, &parameter.ty, 0) };
            field(&parameter.name, &parameter.ty, form)
        });
        Self {
            name: kernel.name.clone(),
            symbol: kernel.symbol.clone(),
            declaration: declaration(kernel),
            line: kernel.declared.map(|line| line.number),
            parameters: parameters.collect(),
        }
    }
}

fn field(name: &str, ty: &Type, form: Form) -> Field {
    let example = Handle::of(ty).map_or_else(|| example(&form), Handle::example);
    Field { name: name.to_owned(), ty: ty.to_string(), example, form }
}

fn form(symbols: &Symbols, ty: &Type, depth: usize) -> Form {
    let inner = |ty: &Type| Box::new(form(symbols, ty, depth + 1));
    match ty.plain() {
        _ if Handle::of(ty).is_some() => Form::Other,
        Type::Scalar(Scalar::Bool) => Form::Bool,
        Type::Scalar(scalar) if scalar.is_float() => Form::Float,
        Type::Scalar(scalar) => Form::Integer { bits: scalar.bytes() as u32 * 8, signed: scalar.is_signed() },
        Type::Enum(definition) => {
            Form::Enum { names: definition.values.iter().map(|(name, _)| name.clone()).collect() }
        }
        _ if depth > MAX_DEPTH => Form::Other,
        Type::Pointer { to, .. } | Type::Reference(to) => Form::Buffer {
            element: (to.bytes() > 0).then(|| inner(to)),
            element_type: to.to_string(),
            is_const: matches!(**to, Type::Const(_)),
        },
        Type::Array { of, length } => Form::List { element: inner(of), length: length.unwrap_or(0) },
        Type::Vector { of, lanes } => Form::List { element: inner(&Type::Scalar(*of)), length: (*lanes).into() },
        Type::Record { id, .. } => {
            let members = positional(flat_members(symbols, *id));
            Form::Struct {
                members: members.iter().map(|member| field(&member.name, &member.ty, *inner(&member.ty))).collect(),
            }
        }
        _ => Form::Other,
    }
}

fn example(form: &Form) -> Value {
    match form {
        Form::Bool => false.into(),
        Form::Integer { .. } | Form::Other => 0.into(),
        Form::Float => 1.0.into(),
        Form::Enum { names } => names.first().map_or(0.into(), |name| name.as_str().into()),
        Form::Buffer { element: Some(_), is_const: true, .. } => json!({ "len": EXAMPLE_LENGTH, "iota": 0 }),
        Form::Buffer { .. } => json!({ "len": EXAMPLE_LENGTH, "fill": 0 }),
        Form::Local => json!({ "local_len": EXAMPLE_LENGTH }),
        Form::List { element, length } if *length <= 16 => vec![example(element); *length as usize].into(),
        Form::List { .. } => json!({ "fill": 0 }),
        Form::Struct { members } => {
            members.iter().map(|member| (member.name.clone(), member.example.clone())).collect()
        }
    }
}
