//! An expression with its names resolved and every conversion spelt out, so that its two readers need no rules of C.

use lanewise_ptx::Space;
use lanewise_symbols::{Bits, Scalar, Type};

/// The environment's own number for a variable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct VariableId(pub u32);

/// What a thread knows of where it is. The number is the axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Special {
    Thread(u8),
    Block(u8),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    And,
    Or,
    Xor,
    Shl,
    Shr,
    Min,
    Max,
    Eq,
    Ne,
    Lt,
    Le,
}

impl Operator {
    pub fn compares(self) -> bool {
        matches!(self, Self::Eq | Self::Ne | Self::Lt | Self::Le)
    }
}

/// Only functions that a GPU and the host round alike, so that a condition and a table agree.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Function {
    Sqrt,
    Floor,
    Ceil,
    Trunc,
    PopCount,
}

#[derive(Clone, Debug)]
pub enum Root {
    Variable(VariableId),
    /// A pointer's value, and the space that it is an address in.
    Pointer(Box<Expression>, Space),
    /// The result of the program's own code.
    Call(std::sync::Arc<crate::call::Call>),
}

/// Some bytes of a variable or of memory.
#[derive(Clone, Debug)]
pub struct Place {
    pub root: Root,
    pub offset: i64,
    /// Each is a `long`, with its stride in bytes.
    pub indices: Vec<(Expression, u64)>,
    pub bits: Option<Bits>,
}

/// A scalar is its bits, zero-extended. Arithmetic is only ever on scalars of 32 or 64 bits.
#[derive(Clone, Debug)]
pub enum Kind {
    Constant(u64),
    Special(Special),
    Read(Place),
    AddressOf(Place),
    /// The generic address that a pointer into this space stands for.
    Generic(Box<Expression>, Space),
    /// The operand's value as this type.
    Convert(Box<Expression>),
    /// The operand's bits as this type.
    Reinterpret(Box<Expression>),
    Binary(Operator, Box<[Expression; 2]>),
    Apply(Function, Box<Expression>),
    /// Only the chosen side needs to be readable.
    Select(Box<[Expression; 3]>),
    /// A vector's lanes, or the `x`, `y` and `z` of `threadIdx` and its kin.
    Lanes(Vec<Expression>),
    Tensor(Box<crate::python::TensorKind>),
}

#[derive(Clone, Debug)]
pub struct Expression {
    pub ty: Type,
    pub(crate) kind: Kind,
}

impl Expression {
    pub(crate) fn new(ty: impl Into<Type>, kind: Kind) -> Self {
        Self { ty: ty.into(), kind }
    }

    pub(crate) fn constant(ty: Scalar, bits: u64) -> Self {
        Self::new(ty, Kind::Constant(bits & crate::arithmetic::mask(ty)))
    }

    /// The checker has made sure that it is one.
    pub(crate) fn scalar(&self) -> Scalar {
        self.ty.scalar().unwrap_or(Scalar::U64)
    }

    pub(crate) fn converted(self, to: Scalar) -> Self {
        match self.kind {
            _ if self.ty.plain() == &Type::Scalar(to) => self,
            Kind::Constant(bits) => Self::constant(to, crate::arithmetic::convert(bits, self.scalar(), to)),
            _ => Self::new(to, Kind::Convert(Box::new(self))),
        }
    }

    pub(crate) fn reinterpreted(self, to: impl Into<Type>) -> Self {
        Self::new(to, Kind::Reinterpret(Box::new(self)))
    }

    pub(crate) fn binary(operator: Operator, left: Self, right: Self) -> Self {
        let ty = if operator.compares() { Scalar::Bool } else { left.scalar() };
        Self::new(ty, Kind::Binary(operator, Box::new([left, right])))
    }

    /// The right side is a constant of the left's type.
    pub(crate) fn with(self, operator: Operator, bits: u64) -> Self {
        let right = Self::constant(self.scalar(), bits);
        Self::binary(operator, self, right)
    }

    pub(crate) fn select(condition: Self, then: Self, otherwise: Self) -> Self {
        Self::new(then.ty.clone(), Kind::Select(Box::new([condition.converted(Scalar::Bool), then, otherwise])))
    }

    pub(crate) fn operands(&self) -> Vec<&Self> {
        match &self.kind {
            Kind::Constant(_) | Kind::Special(_) => Vec::new(),
            Kind::Read(place) | Kind::AddressOf(place) => {
                let of_root = match &place.root {
                    Root::Variable(_) => &[],
                    Root::Pointer(pointer, _) => std::slice::from_ref(&**pointer),
                    Root::Call(call) => &call.arguments[..],
                };
                of_root.iter().chain(place.indices.iter().map(|(index, _)| index)).collect()
            }
            Kind::Convert(operand)
            | Kind::Reinterpret(operand)
            | Kind::Apply(_, operand)
            | Kind::Generic(operand, _) => vec![operand],
            Kind::Binary(_, operands) => operands.iter().collect(),
            Kind::Select(operands) => operands.iter().collect(),
            Kind::Lanes(lanes) => lanes.iter().collect(),
            Kind::Tensor(kind) => kind.operands(),
        }
    }

    /// How many nodes it has. Vectors and some functions copy their operands, so a short text can make many.
    pub(crate) fn size(&self) -> usize {
        1 + self.operands().into_iter().map(Self::size).sum::<usize>()
    }

    /// Whether it runs any of the program's own code, which only a trace can be asked to do.
    pub fn has_call(&self) -> bool {
        matches!(&self.kind, Kind::Read(place) | Kind::AddressOf(place) if matches!(place.root, Root::Call(_)))
            || self.operands().into_iter().any(Self::has_call)
    }
}
