//! Source-level types. A record refers to its members by id, which is what lets a type contain a pointer to itself.

use std::fmt::{self, Display, Formatter};
use std::sync::Arc;

use lanewise_ptx::Space;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Scalar {
    Bool,
    I8,
    U8,
    I16,
    U16,
    I32,
    U32,
    I64,
    U64,
    F16,
    Bf16,
    F32,
    F64,
}

impl Scalar {
    pub fn bytes(self) -> u64 {
        match self {
            Self::Bool | Self::I8 | Self::U8 => 1,
            Self::I16 | Self::U16 | Self::F16 | Self::Bf16 => 2,
            Self::I32 | Self::U32 | Self::F32 => 4,
            Self::I64 | Self::U64 | Self::F64 => 8,
        }
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::Bf16 | Self::F32 | Self::F64)
    }

    pub fn is_signed(self) -> bool {
        matches!(self, Self::I8 | Self::I16 | Self::I32 | Self::I64)
    }

    pub fn integer(bytes: u64, signed: bool) -> Option<Self> {
        let forms = [[Self::U8, Self::I8], [Self::U16, Self::I16], [Self::U32, Self::I32], [Self::U64, Self::I64]];
        forms.into_iter().map(|form| form[usize::from(signed)]).find(|scalar| scalar.bytes() == bytes)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Bool => "bool",
            Self::I8 => "char",
            Self::U8 => "unsigned char",
            Self::I16 => "short",
            Self::U16 => "unsigned short",
            Self::I32 => "int",
            Self::U32 => "unsigned int",
            Self::I64 => "long",
            Self::U64 => "unsigned long",
            Self::F16 => "half",
            Self::Bf16 => "bfloat16",
            Self::F32 => "float",
            Self::F64 => "double",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RecordId(pub u32);

#[derive(Debug, PartialEq)]
pub struct Enum {
    pub name: String,
    /// With the namespaces and classes around it. Absent where it has no name.
    pub qualified_name: Option<String>,
    pub base: Scalar,
    /// False where no compiler has said. Then a value with its top bit set could be either of two numbers.
    pub is_sign_known: bool,
    /// One value may have several names.
    pub values: Vec<(String, i64)>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Type {
    Void,
    /// `__half` and `__nv_bfloat16` are scalars here, though the headers wrap them in structs.
    Scalar(Scalar),
    Enum(Arc<Enum>),
    /// `space` is generic except in OpenCL, where the pointer's bits are an address in that space.
    Pointer {
        to: Arc<Type>,
        space: Space,
    },
    Reference(Arc<Type>),
    /// `length` is absent in `extern __shared__ float pool[]`.
    Array {
        of: Arc<Type>,
        length: Option<u64>,
    },
    /// An OpenCL vector. One of three lanes takes the room of four.
    Vector {
        of: Scalar,
        lanes: u8,
    },
    /// A struct, class or union. [`crate::Symbols::members`] lists what is in it.
    Record {
        id: RecordId,
        name: Arc<str>,
        bytes: u64,
    },
    /// A typedef, or the source's own spelling of a scalar.
    Named {
        name: Arc<str>,
        ty: Arc<Type>,
    },
    Const(Arc<Type>),
    /// Something with no value to show, such as a function or a type that the debug information garbles.
    Opaque {
        name: Arc<str>,
        bytes: u64,
    },
}

impl Type {
    pub fn pointer_to(self) -> Self {
        Self::Pointer { to: Arc::new(self), space: Space::Generic }
    }

    /// Without typedefs and qualifiers.
    pub fn plain(&self) -> &Self {
        match self {
            Self::Named { ty, .. } | Self::Const(ty) => ty.plain(),
            plain => plain,
        }
    }

    pub fn bytes(&self) -> u64 {
        match self {
            Self::Void => 0,
            Self::Scalar(scalar) => scalar.bytes(),
            Self::Enum(definition) => definition.base.bytes(),
            Self::Pointer { .. } | Self::Reference(_) => 8,
            Self::Array { of, length } => of.bytes().saturating_mul(length.unwrap_or(0)),
            Self::Vector { of, lanes } => of.bytes() * u64::from(*lanes).next_power_of_two(),
            Self::Record { bytes, .. } | Self::Opaque { bytes, .. } => *bytes,
            Self::Named { ty, .. } | Self::Const(ty) => ty.bytes(),
        }
    }

    /// How its bits read as one number, for a scalar, an enum or a pointer.
    pub fn scalar(&self) -> Option<Scalar> {
        match self.plain() {
            Self::Scalar(scalar) => Some(*scalar),
            Self::Enum(definition) => Some(definition.base),
            Self::Pointer { .. } => Some(Scalar::U64),
            _ => None,
        }
    }

    pub fn pointee(&self) -> Option<&Self> {
        match self.plain() {
            Self::Pointer { to, .. } => Some(to),
            _ => None,
        }
    }

    /// The innermost element of an array, and the lengths from the outside in.
    pub fn dimensions(&self) -> (&Self, Vec<Option<u64>>) {
        let mut element = self;
        let mut lengths = Vec::new();
        while let Self::Array { of, length } = element.plain() {
            lengths.push(*length);
            element = of;
        }
        (element, lengths)
    }
}

impl From<Scalar> for Type {
    fn from(scalar: Scalar) -> Self {
        Self::Scalar(scalar)
    }
}

impl Display for Type {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Self::Void => f.write_str("void"),
            Self::Scalar(scalar) => f.write_str(scalar.name()),
            Self::Enum(definition) => f.write_str(&definition.name),
            Self::Pointer { to, space } => {
                let qualifier = match space {
                    Space::Global => "__global ",
                    Space::Shared => "__local ",
                    Space::Const => "__constant ",
                    Space::Generic | Space::Local | Space::Param => "",
                };
                write!(f, "{qualifier}{to} *")
            }
            Self::Reference(to) => write!(f, "{to} &"),
            Self::Array { .. } => {
                let (element, lengths) = self.dimensions();
                write!(f, "{element}")?;
                lengths.iter().try_for_each(|length| write!(f, "[{}]", length.map_or(String::new(), |n| n.to_string())))
            }
            Self::Vector { of, lanes } => write!(f, "{}{lanes}", of.name().replace("unsigned ", "u")),
            Self::Record { name, .. } | Self::Named { name, .. } | Self::Opaque { name, .. } => f.write_str(name),
            Self::Const(ty) if matches!(**ty, Self::Pointer { .. }) => write!(f, "{ty}const"),
            Self::Const(ty) => write!(f, "const {ty}"),
        }
    }
}

/// Where a bitfield lies, counted from the least significant bit of the byte at its member's offset.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bits {
    pub shift: u8,
    pub width: u8,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Member {
    /// Empty for an anonymous struct or union. A base class goes by its type's name.
    pub name: String,
    pub ty: Type,
    pub offset: u64,
    pub bits: Option<Bits>,
    /// A base class or an anonymous record, whose members count as the parent's own.
    pub is_transparent: bool,
}
