//! The words of a first NaN or infinity: which operation made it.

use lanewise_plan::{Action, Callee, Probe};
use lanewise_ptx::Type;
use lanewise_ptx::op::{FloatOp, Op};
use lanewise_trace::Witness;

use super::{Explained, Explainer, explained};

const OUTSIDE_DOMAIN: &str = "an argument outside the function's domain";

/// An operation's name, and what it takes to make a NaN.
fn described(op: Op) -> Option<(&'static str, &'static str)> {
    Some(match op {
        Op::Float(FloatOp::Add, ..) => ("an addition", "inf + -inf"),
        Op::Float(FloatOp::Sub, ..) => ("a subtraction", "inf - inf"),
        Op::Float(FloatOp::Mul, ..) => ("a multiplication", "0 * inf"),
        Op::Float(FloatOp::Div | FloatOp::DivApprox | FloatOp::DivFull, ..) => ("a division", "0 / 0 or inf / inf"),
        Op::Float(FloatOp::Fma, ..) => ("a multiply-add", "0 * inf or inf - inf"),
        Op::Convert { .. } => ("a conversion", OUTSIDE_DOMAIN),
        _ => return None,
    })
}

impl Explainer<'_> {
    /// The operation that a witness's probe watches, and what that takes to make a NaN.
    fn watched_operation(&self, witness: Witness) -> (String, &'static str) {
        let plan = &self.subject.plan;
        let info = plan[witness.site];
        let mut earlier = plan[info.function].steps[..info.step as usize].iter().rev().map(|step| &step.action);
        let named = |name: &str| lanewise_symbols::demangle(name).trim_start_matches("__nv_").to_owned();
        match earlier.find(|action| !matches!(action, Action::Probe(_))) {
            Some(Action::Compute(instruction)) => match described(instruction.op()) {
                Some((name, cause)) => (name.to_owned(), cause),
                None => (format!("`{}`", instruction.spelling()), OUTSIDE_DOMAIN),
            },
            Some(Action::Call(call)) => match &call.callee {
                Callee::Function(id) => (named(&plan[*id].name), OUTSIDE_DOMAIN),
                Callee::External(name) => (named(name), OUTSIDE_DOMAIN),
                Callee::Pointer(_) => ("a call".to_owned(), OUTSIDE_DOMAIN),
            },
            _ => ("an operation".to_owned(), "an infinity or a zero"),
        }
    }

    pub(super) fn nan(&self, witness: Witness) -> Explained {
        let (operation, cause) = self.watched_operation(witness);
        let message = format!("{operation} makes a NaN from operands that are not NaN, in {}", self.who(witness));
        explained("nan", message, format!("that takes {cause}: see where the operands came from"), &["first NaN"])
    }

    pub(super) fn infinity(&self, witness: Witness) -> Explained {
        let (operation, _) = self.watched_operation(witness);
        let message = format!("{operation} makes an infinity from finite operands, in {}", self.who(witness));
        let help = match &self.subject.plan.step(witness.site).action {
            Action::Probe(Probe::Nan { result, .. }) if matches!(result.ty, Type::F16 | Type::F16x2) => {
                "a half ends at 65504: scale the operands, or work in float"
            }
            _ => "the result overflows, or a divisor or an argument is zero: see where the operands came from",
        };
        explained("infinity", message, help, &["first infinity"])
    }
}
