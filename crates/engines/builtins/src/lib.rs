//! OpenCL C's pure builtins, found by their mangled names and evaluated one lane at a time.
//! Each is written once, for every type and width. None touches memory or knows of another lane.

#![forbid(unsafe_code)]

mod convert;
mod geometric;
mod integer;
mod math;
mod number;
mod relational;
mod signature;

pub use convert::Rounding;
pub use number::{Scalar, Value};
pub use signature::{AddressSpace, Parameter, Signature};

/// No pure builtin takes more.
const MAX_ARGUMENTS: usize = 3;

/// One element of each argument.
type Elements<T> = [T; MAX_ARGUMENTS];

#[derive(Clone, Copy, Debug)]
enum Operation {
    /// Worked out in `f64`, and rounded once to the result's type.
    Float(math::Function),
    /// Worked out in `i128`, and wrapped to the result's type.
    Integer(integer::Function),
    Bits(fn(Elements<u64>, Scalar) -> u64),
    Test(relational::Test),
    Convert(convert::Conversion),
    Geometric(geometric::Function),
    Select,
    Any,
    All,
    Shuffle,
}

/// One overload of one pure builtin.
#[derive(Clone, Debug)]
pub struct Builtin {
    /// As OpenCL C spells it.
    pub name: String,
    pub parameters: Vec<Value>,
    pub result: Value,
    operation: Operation,
}

/// `None` when the name is not that of a pure builtin.
pub fn find(mangled_name: &str) -> Option<Builtin> {
    let Signature { name, parameters } = Signature::demangle(mangled_name)?;
    let parameters: Vec<Value> = parameters.iter().map(Parameter::value).collect::<Option<_>>()?;
    if !(1..=MAX_ARGUMENTS).contains(&parameters.len()) {
        return None;
    }
    let families = [convert::find, relational::find, geometric::find, math::find, integer::find];
    let (operation, result) = families.iter().find_map(|find| find(&name, &parameters))?;
    Some(Builtin { name, parameters, result, operation })
}

impl Builtin {
    /// Evaluates it for one lane, on the bytes of its PTX parameters.
    pub fn call(&self, arguments: &[&[u8]], result: &mut [u8]) {
        let first = self.parameters[0];
        let to = self.result.scalar;
        let bits = |index: usize, at: usize| match (self.parameters.get(index), arguments.get(index)) {
            (Some(parameter), Some(bytes)) => parameter.element(bytes, at),
            _ => 0,
        };
        let scalar = |index: usize| self.parameters.get(index).map_or(Scalar::Int, |parameter| parameter.scalar);
        let float = |index: usize, at: usize| scalar(index).to_float(bits(index, at));
        let floats = |at: usize| std::array::from_fn(|index| float(index, at));
        let integers = |at: usize| std::array::from_fn(|index| scalar(index).to_integer(bits(index, at)));
        let is_negative = |index: usize, at: usize| bits(index, at) & scalar(index).top_bit() != 0;
        let whole = |index: usize| std::array::from_fn(|at| if at < first.len() { float(index, at) } else { 0.0 });

        let element = |at: usize| match self.operation {
            Operation::Float(function) => to.nearest(function(floats(at), first.scalar)),
            Operation::Integer(function) => function(integers(at), first.scalar) as u64,
            Operation::Bits(function) => function(std::array::from_fn(|index| bits(index, at)), first.scalar),
            Operation::Test(test) if first.width == 1 => test(floats(at), first.scalar).into(),
            Operation::Test(test) => u64::from(test(floats(at), first.scalar)).wrapping_neg(),
            Operation::Convert(conversion) => conversion.apply(bits(0, at), first.scalar, to),
            Operation::Geometric(function) => to.nearest(function(whole(0), whole(1))[at]),
            Operation::Select if first.width == 1 => bits((bits(2, at) != 0).into(), at),
            Operation::Select => bits(is_negative(2, at).into(), at),
            Operation::Any => (0..first.len()).any(|at| is_negative(0, at)).into(),
            Operation::All => (0..first.len()).all(|at| is_negative(0, at)).into(),
            Operation::Shuffle => {
                let n_sources = self.parameters.len() - 1;
                let chosen = bits(n_sources, at) as usize % (n_sources * first.len());
                bits(chosen / first.len(), chosen % first.len())
            }
        };

        if self.result.width == 1 {
            // PTX widens a narrow integer result to 32 bits, by its sign.
            let bytes = to.to_integer(element(0)).to_le_bytes();
            result.iter_mut().zip(bytes).for_each(|(byte, value)| *byte = value);
        } else {
            result.fill(0);
            for (at, bytes) in result.chunks_exact_mut(to.bytes()).take(self.result.len()).enumerate() {
                bytes.copy_from_slice(&element(at).to_le_bytes()[..to.bytes()]);
            }
        }
    }
}
