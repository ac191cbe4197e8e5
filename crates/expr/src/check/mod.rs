//! Resolves an expression's names and types it by C's rules.

mod access;
mod builtin;
mod operator;
mod view;

use lanewise_symbols::{Scalar, Symbols, Type};

pub use access::find_member;
pub use builtin::builtin_type;

use crate::parse::{Syntax, parse};
use crate::spell::spelled;
use crate::typed::{Place, Root};
use crate::{Definition, Error, Expression, VariableId, invalid};

const MAX_NODES: usize = 1 << 14;

pub enum Meaning {
    Variable(VariableId, Type),
    /// Reached through `this`, or through the members that lead on from it: a field, or a lambda's capture.
    Member {
        this: VariableId,
        ty: Type,
        path: Vec<String>,
    },
    Constant(Type, u64),
}

/// OpenCL C has its own rules for shifts, halves and some functions.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    Cpp,
    OpenCl,
}

/// The launch's sizes, which are constants to an expression.
#[derive(Clone, Copy)]
pub struct Shape {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub global_offset: [u64; 3],
    pub dimensions: u32,
}

/// What names mean at one place in the source.
pub trait Environment {
    fn symbols(&self) -> &Symbols;
    fn shape(&self) -> Shape;
    fn dialect(&self) -> Dialect;
    fn meaning(&self, name: &str) -> Option<Meaning>;
    /// Why a name has no meaning here.
    fn unknown(&self, name: &str) -> Error;
    /// `None` too where a variable hides the type.
    fn type_named(&self, name: &str) -> Option<Type>;
    fn definition(&self, name: &str) -> Option<Definition>;
    /// The compiler's value for a piece of C++ that means nothing otherwise. It may take a compile.
    fn asked_constant(&self, text: &str) -> Option<Meaning>;
    /// The same for a name that stands where a type may.
    fn asked_type(&self, name: &str) -> Option<Type>;
}

pub fn compile(text: &str, environment: &dyn Environment) -> Result<Expression, Error> {
    Checker { environment }.check(&parse(text, environment)?)
}

struct Checker<'a> {
    environment: &'a dyn Environment,
}

fn constant(ty: Type, bits: u64) -> Expression {
    Expression::constant(ty.scalar().unwrap_or(Scalar::U64), bits).reinterpreted(ty)
}

impl Checker<'_> {
    fn check(&self, syntax: &Syntax) -> Result<Expression, Error> {
        let error = match self.check_unaided(syntax) {
            Ok(expression) => return Ok(expression),
            Err(error) => error,
        };
        // An operator only passes on its operand's failure, and that one has been asked about.
        let is_worth_asking = matches!(
            syntax,
            Syntax::Name(_) | Syntax::Call(..) | Syntax::Index(..) | Syntax::Member(..) | Syntax::SizeOf(_)
        );
        match is_worth_asking.then(|| self.environment.asked_constant(&spelled(syntax))).flatten() {
            Some(Meaning::Constant(ty, bits)) => Ok(constant(ty, bits)),
            // The asking may have found a better reason.
            _ if let Syntax::Name(name) = syntax => self.name(name),
            _ => Err(error),
        }
    }

    fn check_unaided(&self, syntax: &Syntax) -> Result<Expression, Error> {
        let expression = match syntax {
            Syntax::Name(name) => self.name(name)?,
            Syntax::Literal(ty, bits) => Expression::constant(*ty, *bits),
            Syntax::Prefix("*", pointer) => access::dereference(self.check(pointer)?)?,
            Syntax::Prefix("&", operand) => access::address_of(self.check(operand)?)?,
            Syntax::Prefix(mark, operand) => operator::prefix(mark, self.check(operand)?)?,
            Syntax::Binary("@", first, count) => access::run_of(self.check(first)?, self.check(count)?)?,
            Syntax::Binary(mark, left, right) => {
                let (left, right) = (self.check(left)?, self.check(right)?);
                let right = if matches!(*mark, "==" | "!=") { self.move_to_class(&left.ty, right)? } else { right };
                operator::binary(mark, left, right, self.environment.dialect())?
            }
            Syntax::Select(parts) => {
                operator::select(self.check(&parts[0])?, self.check(&parts[1])?, self.check(&parts[2])?)?
            }
            Syntax::Member(base, name) => self.member(self.check(base)?, name)?,
            Syntax::Index(..) => {
                let (mut base, mut indices) = (syntax, Vec::new());
                while let Syntax::Index(inner, index) = base {
                    indices.insert(0, self.check(index)?);
                    base = inner;
                }
                self.index_in_turn(self.check(base)?, indices)?
            }
            Syntax::Call(callee, arguments) => self.call(callee, arguments)?,
            Syntax::Cast(ty, operand) => operator::cast(ty, self.move_to_class(ty, self.check(operand)?)?)?,
            Syntax::SizeOf(operand) => Expression::constant(Scalar::U64, self.check(operand)?.ty.bytes()),
        };
        if expression.size() > MAX_NODES { invalid("the expression is too large") } else { Ok(expression) }
    }

    fn name(&self, name: &str) -> Result<Expression, Error> {
        let variable =
            |id, ty| access::read(ty, Place { root: Root::Variable(id), offset: 0, indices: Vec::new(), bits: None });
        match self.environment.meaning(name) {
            Some(Meaning::Variable(id, ty)) => Ok(variable(id, ty)),
            Some(Meaning::Member { this, ty, path }) => path.iter().try_fold(variable(this, ty), |object, member| {
                self.member(if object.ty.pointee().is_some() { access::dereference(object)? } else { object }, member)
            }),
            Some(Meaning::Constant(ty, bits)) => Ok(constant(ty, bits)),
            None => builtin::value(name, self.environment.shape()).ok_or_else(|| self.environment.unknown(name)),
        }
    }

    fn has_function(&self, name: &str) -> bool {
        let symbols = self.environment.symbols();
        let own = symbols.scopes.iter().filter(|own| own.kind.declared().is_some_and(|line| symbols.is_user(line)));
        own.filter_map(|own| own.kind.name().split('<').next()?.rsplit("::").next()).any(|own| own == name)
    }

    fn call(&self, callee: &Syntax, arguments: &[Syntax]) -> Result<Expression, Error> {
        let mut arguments = arguments.iter().map(|argument| self.check(argument)).collect::<Result<Vec<_>, _>>()?;
        if let (Syntax::Member(extent, name), []) = (callee, &arguments[..])
            && let Some(size) = self.extent_size(self.check(extent)?).filter(|_| name == "size")
        {
            return Ok(size);
        }
        let Syntax::Name(name) = callee else { return self.view_element(self.check(callee)?, arguments) };
        if let Some(view) =
            self.environment.meaning(name).and_then(|_| self.name(name).ok()).filter(|found| self.is_view(found))
        {
            return self.view_element(view, arguments);
        }
        match self.environment.type_named(name) {
            Some(ty) if arguments.len() == 1 => operator::cast(&ty, arguments.remove(0)),
            // CUDA has neither, so a program's own may mean something else.
            _ if matches!(&**name, "clamp" | "popcount") && self.has_function(name) => {
                invalid(format!("an expression cannot call the program's own `{name}`"))
            }
            _ => {
                let result =
                    builtin::call(name, arguments.clone(), self.environment.shape(), self.environment.dialect());
                match (result, &arguments[..]) {
                    (Err(_), [operand]) if let Some(ty) = self.environment.asked_type(name) => {
                        operator::cast(&ty, operand.clone())
                    }
                    (result, _) => result,
                }
            }
        }
    }
}
