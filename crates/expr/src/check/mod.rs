//! Resolves an expression's names and types it by C's rules.

pub(crate) mod access;
pub(crate) mod builtin;
mod call;
pub(crate) mod operator;
mod view;

use lanewise_symbols::{Scalar, Symbols, Type};

pub use access::find_member;
pub use builtin::builtin_type;

use crate::parse::{Syntax, parse};
use crate::spell::spelled;
use crate::typed::{Place, Root};
use crate::{Definition, Error, Expression, Routine, VariableId, invalid};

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
    Python(crate::Flavour),
}

/// The launch's sizes, which are constants to an expression.
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub global_offset: [u64; 3],
    /// What the last OpenCL work-group along each axis lacks.
    pub shortfall: [u32; 3],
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
    /// The compiler's code for a piece of C++ with parameters of these types, or else why there is none.
    fn asked_routine(&self, text: &str, parameters: &[String]) -> Result<Routine, String>;
}

pub fn compile(text: &str, environment: &dyn Environment) -> Result<Expression, Error> {
    if let Dialect::Python(flavour) = environment.dialect() {
        return crate::python::compile(text, environment, flavour);
    }
    Checker { environment, may_call: true }.check(&parse(text, environment)?)
}

struct Checker<'a> {
    environment: &'a dyn Environment,
    /// False inside `a.f()[i]`, since one compile of the whole serves for its parts.
    may_call: bool,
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
            _ if self.may_call && matches!(error, Error::NeedsCode(_)) => match self.environment.dialect() {
                Dialect::Cpp => self.compiled_call(syntax),
                Dialect::OpenCl | Dialect::Python(_) => invalid(error.to_string()),
            },
            _ => Err(error),
        }
    }

    fn without_calls(&self) -> Self {
        Self { may_call: false, ..*self }
    }

    /// A class may have its own meaning for an operator.
    fn operand(&self, syntax: &Syntax) -> Result<Expression, Error> {
        let operand = self.check(syntax)?;
        match operand.ty.plain() {
            Type::Record { .. } => Err(Error::NeedsCode(format!("a value of type `{}` is not a number", operand.ty))),
            _ => Ok(operand),
        }
    }

    fn check_unaided(&self, syntax: &Syntax) -> Result<Expression, Error> {
        let expression = match syntax {
            Syntax::Name(name) => self.name(name)?,
            Syntax::Literal(ty, bits) => Expression::constant(*ty, *bits),
            Syntax::Prefix("*", pointer) => access::dereference(self.operand(pointer)?)?,
            Syntax::Prefix("&", operand) => access::address_of(self.check(operand)?)?,
            Syntax::Prefix(mark, operand) => operator::prefix(mark, self.operand(operand)?)?,
            Syntax::Binary("@", first, count) => access::run_of(self.check(first)?, self.check(count)?)?,
            Syntax::Binary(mark, left, right) => {
                let left = self.operand(left)?;
                let right = self.operand(right)?;
                let right = if matches!(*mark, "==" | "!=") { self.move_to_class(&left.ty, right)? } else { right };
                operator::binary(mark, left, right, self.environment.dialect())?
            }
            Syntax::Select(parts) => {
                operator::select(self.check(&parts[0])?, self.check(&parts[1])?, self.check(&parts[2])?)?
            }
            Syntax::Member(base, name) => self.member(self.without_calls().check(base)?, name)?,
            Syntax::Index(..) => {
                let mut base = syntax;
                let mut indices = Vec::new();
                while let Syntax::Index(inner, index) = base {
                    indices.insert(0, self.check(index)?);
                    base = inner;
                }
                self.index_in_turn(self.without_calls().check(base)?, indices)?
            }
            Syntax::Call(callee, arguments) => self.call(callee, arguments)?,
            Syntax::Cast(ty, operand) => operator::cast(ty, self.move_to_class(ty, self.operand(operand)?)?)?,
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
        let users_scopes =
            symbols.scopes.iter().filter(|scope| scope.kind.declared().is_some_and(|line| symbols.is_user(line)));
        users_scopes
            .filter_map(|scope| scope.kind.name().split('<').next()?.rsplit("::").next())
            .any(|function| function == name)
    }

    fn call(&self, callee: &Syntax, arguments: &[Syntax]) -> Result<Expression, Error> {
        let mut arguments = arguments.iter().map(|argument| self.check(argument)).collect::<Result<Vec<_>, _>>()?;
        if let (Syntax::Member(extent, name), []) = (callee, &arguments[..])
            && let Some(size) = self.extent_size(self.without_calls().check(extent)?).filter(|_| name == "size")
        {
            return Ok(size);
        }
        let Syntax::Name(name) = callee else {
            return match self.without_calls().check(callee) {
                Ok(view) => self.view_element(view, arguments),
                // The debug information has no member functions, but it must have the object.
                Err(error) if let Syntax::Member(object, _) = callee => {
                    self.without_calls().check(object).and(Err(Error::NeedsCode(error.to_string())))
                }
                Err(error) => Err(error),
            };
        };
        if self.environment.meaning(name).is_none()
            && let absent @ Error::Unavailable(..) = self.environment.unknown(name)
            && !self.has_function(name)
            && builtin::call(name, arguments.clone(), self.environment.shape(), self.environment.dialect()).is_err()
        {
            return Err(absent);
        }
        if let Some(view) =
            self.environment.meaning(name).and_then(|_| self.name(name).ok()).filter(|found| self.is_view(found))
        {
            return self.view_element(view, arguments);
        }
        match self.environment.type_named(name) {
            Some(ty) if arguments.len() == 1 && !matches!(ty.plain(), Type::Record { .. }) => {
                operator::cast(&ty, arguments.remove(0))
            }
            // CUDA has neither, so a program's own may mean something else.
            _ if matches!(&**name, "clamp" | "popcount") && self.has_function(name) => {
                Err(Error::NeedsCode(format!("an expression cannot call the program's own `{name}`")))
            }
            _ => {
                let result =
                    builtin::call(name, arguments.clone(), self.environment.shape(), self.environment.dialect());
                match (result, &arguments[..]) {
                    (Err(_), [operand])
                        if operand.ty.scalar().is_some()
                            && !self.has_function(name)
                            && let Some(ty) = self.environment.asked_type(name).filter(|ty| ty.scalar().is_some()) =>
                    {
                        operator::cast(&ty, operand.clone())
                    }
                    (result, _) => result.map_err(|error| Error::NeedsCode(error.to_string())),
                }
            }
        }
    }
}
