//! What a typed expression needs in order to go over a tensor's elements.

use lanewise_ptx::Space;
use lanewise_symbols::{Scalar, Type};

use crate::arithmetic::{binary, convert};
use crate::eval::scalar;
use crate::typed::{Kind, Operator, Place, Root};
use crate::{Expression, Format, Location, Machine, Missing, Reading, Shown, Special, Value, VariableId, locate};

/// The longest axis of an array in memory that is gone over.
const MAX_LENGTH: u64 = 1 << 20;
const TEXT_ELEMENTS: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fold {
    Sum,
    Min,
    Max,
    Any,
    All,
}

#[derive(Clone, Debug)]
pub enum TensorKind {
    /// The index that an enclosing `Over` has reached.
    Counter(u32),
    /// An element for each index below a length: all of them in a list, or else folded into one.
    Over {
        counter: u32,
        length: Expression,
        element: Expression,
        fold: Option<Fold>,
    },
    /// Whether the load that gave a variable's element left it out.
    Masked(Expression),
    Absent(Missing),
}

struct Counting<'a> {
    outer: &'a dyn Machine,
    counter: u32,
    index: u64,
}

impl Machine for Counting<'_> {
    fn special(&self, which: Special) -> u32 {
        self.outer.special(which)
    }

    fn read(&self, location: Location, bytes: u64) -> Reading<u64> {
        self.outer.read(location, bytes)
    }

    fn address_of(&self, variable: VariableId) -> Reading<u64> {
        self.outer.address_of(variable)
    }

    fn window(&self, space: Space) -> u64 {
        self.outer.window(space)
    }

    fn counter(&self, counter: u32) -> u64 {
        if counter == self.counter { self.index } else { self.outer.counter(counter) }
    }

    fn is_masked(&self, element: Location) -> Reading<bool> {
        self.outer.is_masked(element)
    }
}

fn folded(fold: Fold, ty: Scalar, mut elements: impl Iterator<Item = Reading<u64>>) -> Reading<u64> {
    let wide = match ty {
        _ if ty.is_float() => Scalar::F64,
        Scalar::U64 => Scalar::U64,
        _ => Scalar::I64,
    };
    let (operator, start) = match fold {
        Fold::Sum => (Operator::Add, 0),
        Fold::Any => (Operator::Or, 0),
        Fold::All => (Operator::And, 1),
        Fold::Min => (Operator::Min, convert(elements.next().ok_or(Missing::Outside)??, ty, wide)),
        Fold::Max => (Operator::Max, convert(elements.next().ok_or(Missing::Outside)??, ty, wide)),
    };
    let step = |so_far, element: Reading<u64>| {
        binary(operator, wide, so_far, convert(element?, ty, wide)).ok_or(Missing::DivisionByZero)
    };
    elements.try_fold(start, step).map(|bits| convert(bits, wide, ty))
}

impl TensorKind {
    pub(crate) fn of(self, ty: impl Into<Type>) -> Expression {
        Expression::new(ty, Kind::Tensor(self.into()))
    }

    pub(crate) fn operands(&self) -> Vec<&Expression> {
        match self {
            Self::Over { length, element, .. } => vec![length, element],
            Self::Masked(element) => vec![element],
            Self::Counter(_) | Self::Absent(_) => Vec::new(),
        }
    }

    pub(crate) fn scalar(&self, ty: Scalar, machine: &dyn Machine) -> Reading<u64> {
        match self {
            Self::Counter(counter) => Ok(machine.counter(*counter)),
            Self::Absent(missing) => Err(missing.clone()),
            Self::Masked(element) => match locate(element, machine) {
                Some(located) => machine.is_masked(located?.0).map(u64::from),
                None => Ok(0),
            },
            &Self::Over { counter, ref length, ref element, fold } => {
                let length = scalar(length, machine)?;
                let too_long = || Missing::Opaque(format!("array of over {MAX_LENGTH} elements"));
                let fold = fold.filter(|_| length <= MAX_LENGTH).ok_or_else(too_long)?;
                let at = |index| scalar(element, &Counting { outer: machine, counter, index });
                folded(fold, ty, (0..length).map(at))
            }
        }
    }

    /// `None` for what is no list. Also says whether the format's limit left some of it out.
    pub(crate) fn show(&self, machine: &dyn Machine, format: Format) -> Option<(Shown, bool)> {
        let Self::Over { fold: None, .. } = self else { return None };
        let mut room = format.max_scalars;
        let mut is_cut = false;
        let mut shown = self.show_list(machine, format, &mut room, &mut is_cut);
        if let Some(shape) = self.shape_unless_typed(machine).filter(|_| !shown.value.is_missing()) {
            shown.text = format!("{shape} {}", shown.text);
        }
        Some((shown, is_cut))
    }

    /// `(4, 3)`, for an array whose type does not say.
    fn shape_unless_typed(&self, machine: &dyn Machine) -> Option<String> {
        let mut lengths = Vec::new();
        let mut next = Some(self);
        while let Some(Self::Over { length, element, fold: None, .. }) = next {
            lengths.push(length);
            next = element.tensor_kind();
        }
        lengths.iter().find(|length| !matches!(length.kind, Kind::Constant(_)))?;
        let texts: Option<Vec<_>> =
            lengths.iter().map(|length| Some(scalar(length, machine).ok()?.to_string())).collect();
        Some(format!("({}{})", texts?.join(", "), if lengths.len() == 1 { "," } else { "" }))
    }

    fn show_list(&self, machine: &dyn Machine, format: Format, room: &mut usize, is_cut: &mut bool) -> Shown {
        let &Self::Over { counter, ref length, ref element, .. } = self else { return Missing::Outside.into() };
        let length = match scalar(length, machine) {
            Ok(length) => length,
            Err(missing) => return missing.into(),
        };
        let mut parts: Vec<Shown> = Vec::new();
        while (parts.len() as u64) < length && *room > 0 {
            let machine = &Counting { outer: machine, counter, index: parts.len() as u64 };
            let before = *room;
            parts.push(match element.tensor_kind() {
                Some(row @ Self::Over { fold: None, .. }) => row.show_list(machine, format, room, is_cut),
                _ => crate::show(element, machine, format),
            });
            *room = (*room).min(before - 1);
        }
        *is_cut |= (parts.len() as u64) < length;
        if let Some(first) = parts.first().filter(|first| first.value.is_missing())
            && parts.len() as u64 == length
            && parts.iter().all(|part| part == first)
        {
            return first.clone();
        }
        let text_of =
            |part: &Shown| if part.value.is_missing() { format!("<{}>", part.text) } else { part.text.clone() };
        let mut texts: Vec<_> = parts.iter().take(TEXT_ELEMENTS).map(text_of).collect();
        texts.extend(((texts.len() as u64) < length).then(|| "…".to_owned()));
        let text = format!("[{}]", texts.join(", "));
        Shown { text, value: Value::List(parts.into_iter().map(|part| part.value).collect()) }
    }
}

/// A condition that reads the same element of each of its tensors, so that the thread which holds it can decide.
pub struct ElementReads<'a> {
    /// With each counter taken for zero, it reads element `offset` of each.
    pub test: &'a Expression,
    /// Each with the offset of the element, unless the test is of every element in turn.
    pub tensors: Vec<(VariableId, Option<i64>)>,
    /// What the test goes over.
    pub shape: Vec<u64>,
}

impl Expression {
    fn tensor_kind(&self) -> Option<&TensorKind> {
        if let Kind::Tensor(kind) = &self.kind { Some(kind) } else { None }
    }

    /// About how many nodes are visited to work it out. An axis that only the run knows counts as a thousand long.
    pub(super) fn work(&self) -> u64 {
        let once = self.operands().iter().fold(1, |sum: u64, operand| sum.saturating_add(operand.work()));
        match self.tensor_kind() {
            Some(TensorKind::Over { length: Self { kind: Kind::Constant(length), .. }, .. }) => {
                once.saturating_mul(*length)
            }
            Some(TensorKind::Over { fold: Some(_), .. }) => once.saturating_mul(1000),
            _ => once,
        }
    }

    /// A tensor as a condition holds if any of its elements does.
    pub fn any(self) -> Self {
        match self.kind {
            Kind::Tensor(kind) if matches!(*kind, TensorKind::Over { fold: None, .. }) => {
                let TensorKind::Over { counter, length, element, .. } = *kind else { unreachable!("it was matched") };
                let element = element.any();
                let element = if element.ty.scalar().is_some() { element.converted(Scalar::Bool) } else { element };
                TensorKind::Over { counter, length, element, fold: Some(Fold::Any) }.of(Scalar::Bool)
            }
            kind => Self { kind, ..self },
        }
    }

    /// `None` where a condition needs more than any one thread has.
    pub fn element_reads(&self, is_tensor: &dyn Fn(VariableId) -> bool) -> Option<ElementReads<'_>> {
        let mut reads = ElementReads { test: self, tensors: Vec::new(), shape: Vec::new() };
        let mut counters = Vec::new();
        while let Some(TensorKind::Over { counter, length, element, fold: Some(Fold::Any) }) = reads.test.tensor_kind()
        {
            let Kind::Constant(length) = length.kind else { return None };
            counters.extend((length > 1).then_some(*counter));
            reads.shape.push(length);
            reads.test = element;
        }
        let counter_of = |(index, _): &(Self, u64)| match index.tensor_kind() {
            Some(&TensorKind::Counter(counter)) => Some(counter),
            _ => None,
        };
        let mut pending = vec![reads.test];
        while let Some(next) = pending.pop() {
            match &next.kind {
                Kind::Read(Place { root: Root::Variable(id), offset, indices, .. }) if is_tensor(*id) => {
                    let used: Vec<u32> = indices.iter().map(counter_of).collect::<Option<_>>()?;
                    (used == counters && (used.is_empty() || *offset == 0)).then_some(())?;
                    reads.tensors.push((*id, used.is_empty().then_some(*offset)));
                }
                Kind::Tensor(kind) if !matches!(**kind, TensorKind::Absent(_)) => return None,
                _ => pending.extend(next.operands()),
            }
        }
        Some(reads)
    }
}
