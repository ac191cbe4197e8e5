//! Names, attributes and subscripts.

use lanewise_ptx::Space;
use lanewise_symbols::{Scalar, Type};

use super::Checker;
use super::parse::Syntax;
use super::value::{Typed, Value, combined, index, known, within};
use crate::check::{access, builtin, operator};
use crate::typed::{Kind, Operator, Place, Root};
use crate::{Dialect, Error, Expression, Meaning, find_member, invalid};

/// What kernels import. Each name in these is taken to mean the same in all.
const MODULES: &[&str] = &["tl", "triton", "language", "math", "np", "numpy", "cuda", "numba", "tl_math", "libdevice"];

fn moved(mut place: Place, at: &Expression, stride: u64) -> Place {
    match known(at) {
        Some(at) => place.offset = place.offset.wrapping_add(at.wrapping_mul(stride as i64)),
        None => place.indices.push((at.clone(), stride)),
    }
    place
}

/// What one index does to an axis.
enum Pick {
    One(Expression),
    /// From this element on.
    Run(Expression),
    NewAxis,
}

impl<'a> Checker<'a> {
    pub(super) fn is_module(&self, syntax: &Syntax) -> bool {
        match syntax {
            Syntax::Name(name) => MODULES.contains(&name.as_str()) && self.environment.meaning(name).is_none(),
            Syntax::Member(outer, name) => MODULES.contains(&name.as_str()) && self.is_module(outer),
            _ => false,
        }
    }

    fn member(&self, record: &Expression, name: &str) -> Option<Expression> {
        let member = find_member(self.environment.symbols(), &record.ty, name)?;
        let Kind::Read(place) = &record.kind else { return None };
        let offset = place.offset.wrapping_add_unsigned(member.offset);
        Some(Expression::new(member.ty, Kind::Read(Place { offset, ..place.clone() })))
    }

    /// A tensor, a tuple or a Numba array gets its axes.
    fn opened(&self, read: Expression) -> Result<Value<'a>, Error> {
        if let [Some(data), Some(shape), Some(strides)] =
            ["data", "shape", "strides"].map(|member| self.member(&read, member))
            && let Some(element) = data.ty.pointee().cloned()
        {
            let strides = self.items(strides)?;
            return Ok(Value::new(self.items(shape)?, move |indices| {
                let terms = indices.iter().zip(&strides);
                let terms =
                    terms.map(|(at, stride)| (Expression::binary(Operator::Mul, at.clone(), stride.clone()), 1));
                let root = Root::Pointer(data.clone().into(), Space::Generic);
                let place = Place { root, offset: 0, indices: terms.collect(), bits: None };
                Ok(Expression::new(element.clone(), Kind::Read(place)))
            }));
        }
        let (element, lengths) = read.ty.dimensions();
        let (Kind::Read(start), Some(lengths)) = (read.kind.clone(), lengths.into_iter().collect::<Option<Vec<u64>>>())
        else {
            return Ok(Value::scalar(read));
        };
        let element = element.clone();
        Ok(Value::new(lengths.iter().map(|&length| index(length as i64)).collect(), move |indices| {
            let stride = |axis: usize| lengths[axis + 1..].iter().product::<u64>() * element.bytes();
            let place =
                indices.iter().enumerate().fold(start.clone(), |place, (axis, at)| moved(place, at, stride(axis)));
            Ok(Expression::new(element.clone(), Kind::Read(place)))
        }))
    }

    fn items(&self, tuple: Expression) -> Result<Vec<Expression>, Error> {
        let tuple = self.opened(tuple)?;
        (0..tuple.shape.first().and_then(known).unwrap_or(0)).map(|at| tuple.at(&[index(at)])).collect()
    }

    fn variable(&self, name: &str) -> Option<Expression> {
        let Meaning::Variable(id, ty) = self.environment.meaning(name)? else { return None };
        let place = Place { root: Root::Variable(id), offset: 0, indices: Vec::new(), bits: None };
        Some(Expression::new(ty, Kind::Read(place)))
    }

    pub(super) fn name(&self, name: &str) -> Result<Value<'a>, Error> {
        match self.variable(name) {
            Some(read) => self.opened(read),
            None => self.constant(name).ok_or_else(|| self.environment.unknown(name)),
        }
    }

    fn constant(&self, name: &str) -> Option<Value<'a>> {
        let float = |value: f64| Value::literal(Scalar::F64, value.to_bits());
        let builtin = |name: &str| builtin::value(name, self.environment.shape()).map(Value::scalar);
        match name {
            "True" | "False" => Some(Value::literal(Scalar::Bool, (name == "True").into())),
            "inf" => Some(float(f64::INFINITY)),
            "nan" => Some(float(f64::NAN)),
            "pi" => Some(float(std::f64::consts::PI)),
            "laneid" => builtin("$lane"),
            "warpsize" => builtin("warpSize"),
            "threadIdx" | "blockIdx" | "blockDim" | "gridDim" | "$thread" | "$warp" | "$lane" => builtin(name),
            _ => None,
        }
    }

    pub(super) fn coordinate(&self, triple: &str, axis: usize) -> Typed {
        let lanes = builtin::value(triple, self.environment.shape()).as_ref().and_then(access::lanes);
        let lane = lanes.and_then(|lanes| lanes.get(axis).cloned());
        lane.map_or_else(|| invalid("a grid has axes 0, 1 and 2"), |lane| Ok(lane.converted(Scalar::I32)))
    }

    pub(super) fn attribute(&self, base: &Syntax, name: &str) -> Result<Value<'a>, Error> {
        if self.is_module(base) {
            return self.constant(name).map_or_else(|| invalid(format!("an expression does not know `{name}`")), Ok);
        }
        if let Syntax::Name(array) = base
            && let Some(member) = self.variable(array).and_then(|record| self.member(&record, name))
        {
            return self.opened(member);
        }
        let value = self.check(base)?;
        let mut first = value.first()?;
        if let Some(Type::Record { .. }) = first.ty.pointee().map(Type::plain) {
            first = access::dereference(first)?;
        }
        let shape = value.shape.clone();
        match name {
            _ if let Some(member) = self.member(&first, name).filter(|_| shape.is_empty()) => self.opened(member),
            "x" | "y" | "z" if let Some(lanes) = access::lanes(&first) => {
                Ok(Value::scalar(lanes[usize::from(name.as_bytes()[0] - b'x')].clone().converted(Scalar::I32)))
            }
            "shape" => Ok(Value::tuple(shape)),
            "ndim" => Ok(Value::scalar(index(shape.len() as i64))),
            "size" | "numel" => {
                Ok(Value::scalar(shape.into_iter().fold(index(1), |all, next| combined(Operator::Mul, all, next))))
            }
            "T" => Ok(Value::new(shape.into_iter().rev().collect(), move |indices| {
                value.at(&indices.iter().rev().cloned().collect::<Vec<_>>())
            })),
            _ => invalid(format!("a value of type `{}` has no attribute `{name}`", first.ty)),
        }
    }

    /// A slice's end, which Python moves inside the axis.
    fn bound(&self, given: Option<&Syntax>, absent: Expression, length: &Expression) -> Typed {
        let Some(given) = given else { return Ok(absent) };
        let Some(at) = known(&self.check(given)?.single()?) else { return invalid("a slice's ends must be numbers") };
        Ok(match at {
            ..0 => combined(Operator::Max, combined(Operator::Add, length.clone(), index(at)), index(0)),
            _ => combined(Operator::Min, length.clone(), index(at)),
        })
    }

    pub(super) fn subscript(&self, base: &Syntax, indices: &[Syntax]) -> Result<Value<'a>, Error> {
        // Each part of a Triton tuple is a variable.
        if let (Syntax::Name(name), [Syntax::Literal(Scalar::I64, at)]) = (base, indices)
            && let Some(part) = self.variable(&format!("{name}[{at}]"))
        {
            return self.opened(part);
        }
        let value = self.check(base)?;
        if let ([], [at]) = (&value.shape[..], indices) {
            return self.within_scalar(value.single()?, at);
        }
        let mut axes = value.shape.iter();
        let mut picks = Vec::new();
        let mut shape = Vec::new();
        for given in indices {
            if matches!(given, Syntax::Name(name) if name == "None") {
                picks.push(Pick::NewAxis);
                shape.push(index(1));
                continue;
            }
            let Some(length) = axes.next() else {
                return invalid(format!("there are more indices than axes, of which it has {}", value.shape.len()));
            };
            picks.push(match given {
                Syntax::Slice(start, end) => {
                    let start = self.bound(start.as_deref(), index(0), length)?;
                    let end = self.bound(end.as_deref(), length.clone(), length)?;
                    shape.push(combined(Operator::Max, combined(Operator::Sub, end, start.clone()), index(0)));
                    Pick::Run(start)
                }
                one => Pick::One(within(self.check(one)?.single()?, length)?),
            });
        }
        picks.extend(axes.clone().map(|_| Pick::Run(index(0))));
        shape.extend(axes.cloned());
        let picked = Value::new(shape, move |outer| {
            let mut outer = outer.iter().cloned();
            let inner = picks.iter().filter_map(|pick| match pick {
                Pick::One(at) => Some(at.clone()),
                Pick::Run(start) if known(start) == Some(0) => outer.next(),
                Pick::Run(start) => outer.next().map(|at| combined(Operator::Add, start.clone(), at)),
                Pick::NewAxis => outer.next().and(None),
            });
            value.at(&inner.collect::<Vec<_>>())
        });
        if picked.shape.is_empty() { self.opened(picked.single()?) } else { Ok(picked) }
    }

    /// An element of what a pointer points at, or a part of a tuple whose parts differ.
    fn within_scalar(&self, base: Expression, at: &Syntax) -> Result<Value<'a>, Error> {
        if let Syntax::Literal(Scalar::I64, position) = at
            && let Some(part) = self.member(&base, &position.to_string())
        {
            return self.opened(part);
        }
        if base.ty.pointee().is_none() {
            return invalid(format!("a value of type `{}` cannot be indexed", base.ty));
        }
        let offsets = match at {
            Syntax::Slice(start, Some(end)) => self.range(start.as_deref(), end)?,
            Syntax::Slice(_, None) => return invalid("a slice of a pointer needs its end"),
            one => self.check(one)?,
        };
        Value::zip([Value::scalar(base), offsets], |[pointer, offset]| {
            access::dereference(operator::binary("+", pointer, offset, Dialect::Cpp)?)
        })
    }

    /// `tl.arange`, whose ends may be a kernel's constants.
    pub(super) fn range(&self, start: Option<&Syntax>, end: &Syntax) -> Result<Value<'a>, Error> {
        let whole = |end: &Syntax| Ok(operator::integer(self.check(end)?.single()?)?.converted(Scalar::I64));
        let start = start.map_or(Ok(index(0)), whole)?;
        let length = combined(Operator::Max, combined(Operator::Sub, whole(end)?, start.clone()), index(0));
        Ok(Value::new(vec![length], move |at| {
            Ok(combined(Operator::Add, start.clone(), at[0].clone()).converted(Scalar::I32))
        }))
    }
}
