//! Prints the tree as PTX that the driver accepts. Leaves out all debug information.

use std::fmt::{Display, Formatter, Result};

use crate::{
    Base, Function, Guard, Initializer, Instruction, Linkage, Module, Operand, Register, Space, Statement, Type,
    Variable,
};

struct Commas<'a, T>(&'a [T]);

impl<T: Display> Display for Commas<'_, T> {
    fn fmt(&self, f: &mut Formatter) -> Result {
        self.0.iter().enumerate().try_for_each(|(index, item)| write!(f, "{}{item}", if index > 0 { ", " } else { "" }))
    }
}

struct Offset(i64);

impl Display for Offset {
    fn fmt(&self, f: &mut Formatter) -> Result {
        if self.0 == 0 { Ok(()) } else { write!(f, "+{}", self.0) }
    }
}

impl Display for Register {
    fn fmt(&self, f: &mut Formatter) -> Result {
        write!(f, "%v{}", self.0)
    }
}

impl Display for Type {
    fn fmt(&self, f: &mut Formatter) -> Result {
        f.write_str(self.name())
    }
}

impl Display for Guard {
    fn fmt(&self, f: &mut Formatter) -> Result {
        write!(f, "@{}{}", if self.negated { "!" } else { "" }, self.predicate)
    }
}

impl Display for Operand {
    fn fmt(&self, f: &mut Formatter) -> Result {
        match self {
            Self::Register(register) => write!(f, "{register}"),
            Self::Not(register) => write!(f, "!{register}"),
            Self::Special(name) => f.write_str(name),
            Self::Int(value) => write!(f, "{value}"),
            Self::F32(bits) => write!(f, "0f{bits:08X}"),
            Self::F64(bits) => write!(f, "0d{bits:016X}"),
            Self::Symbol(name, offset) => write!(f, "{name}{}", Offset(*offset)),
            Self::Address(Base::Register(register), offset) => write!(f, "[{register}{}]", Offset(*offset)),
            Self::Address(Base::Symbol(name), offset) => write!(f, "[{name}{}]", Offset(*offset)),
            Self::Address(Base::Absolute, address) => write!(f, "[{address}]"),
            Self::Vector(items) => write!(f, "{{{}}}", Commas(items)),
            Self::List(items) => write!(f, "({})", Commas(items)),
            Self::Bracketed(items) => write!(f, "[{}]", Commas(items)),
            Self::Pair(first, second) => write!(f, "{first}|{second}"),
            Self::Sink => f.write_str("_"),
        }
    }
}

impl Display for Instruction {
    fn fmt(&self, f: &mut Formatter) -> Result {
        if let Some(guard) = self.guard {
            write!(f, "{guard} ")?;
        }
        write!(f, "{} {};", self.spelling(), Commas(&self.operands))
    }
}

impl Display for Linkage {
    fn fmt(&self, f: &mut Formatter) -> Result {
        f.write_str(match self {
            Self::Internal => "",
            Self::Visible => ".visible ",
            Self::Extern => ".extern ",
            Self::Weak => ".weak ",
            Self::Common => ".common ",
        })
    }
}

struct Element<'a>(Type, &'a Initializer);

impl Display for Element<'_> {
    fn fmt(&self, f: &mut Formatter) -> Result {
        match (self.1, self.0) {
            (Initializer::Bits(bits), Type::F32) => write!(f, "0f{bits:08X}"),
            (Initializer::Bits(bits), Type::F64) => write!(f, "0d{bits:016X}"),
            (Initializer::Bits(bits), _) => write!(f, "{}", *bits as i64),
            (Initializer::Address { symbol, offset, generic, byte }, _) => {
                let name = if *generic { format!("generic({symbol})") } else { symbol.clone() };
                match byte {
                    Some(byte) => write!(f, "0xFF{}({name}{})", "00".repeat((*byte).into()), Offset(*offset)),
                    None => write!(f, "{name}{}", Offset(*offset)),
                }
            }
        }
    }
}

/// The declaration, without a closing semicolon, so that it also serves as a parameter.
impl Display for Variable {
    fn fmt(&self, f: &mut Formatter) -> Result {
        write!(f, "{}.{} ", self.linkage, self.space.name())?;
        if self.length.is_some() || self.space != Space::Param {
            write!(f, ".align {} ", self.align)?;
        }
        write!(f, ".{} {}", self.ty, self.name)?;
        match self.length {
            Some(0) => f.write_str("[]")?,
            Some(length) => write!(f, "[{length}]")?,
            None => {}
        }
        let elements: Vec<_> = self.initial.iter().map(|item| Element(self.ty, item)).collect();
        match (&elements[..], self.length) {
            ([], _) => Ok(()),
            (elements, Some(_)) => write!(f, " = {{{}}}", Commas(elements)),
            (elements, None) => write!(f, " = {}", Commas(elements)),
        }
    }
}

struct Header<'a>(&'a Function);

impl Display for Header<'_> {
    fn fmt(&self, f: &mut Formatter) -> Result {
        let Function { linkage, is_entry, result, name, parameters, directives, .. } = self.0;
        write!(f, "{linkage}{} ", if *is_entry { ".entry" } else { ".func" })?;
        if let Some(result) = result {
            write!(f, "({result}) ")?;
        }
        write!(f, "{name}({})", Commas(parameters))?;
        directives.iter().try_for_each(|(name, values)| write!(f, " .{name} {}", Commas(values)))
    }
}

impl Display for Statement {
    fn fmt(&self, f: &mut Formatter) -> Result {
        match self {
            Self::Label(_, label) => writeln!(f, "{label}:"),
            Self::Loc(_) => Ok(()),
            Self::Instruction(_, instruction) => writeln!(f, "  {instruction}"),
            Self::Prototype(prototype) => {
                let result = Commas(prototype.result.as_slice());
                let parameters = Commas(&prototype.parameters);
                writeln!(f, "{}: .callprototype ({result}) _ ({parameters});", prototype.label)
            }
            Self::BranchTargets(label, targets) => writeln!(f, "{label}: .branchtargets {};", Commas(targets)),
        }
    }
}

impl Display for Function {
    fn fmt(&self, f: &mut Formatter) -> Result {
        let Some(body) = &self.body else { return writeln!(f, "{};", Header(self)) };
        writeln!(f, "{}\n{{", Header(self))?;
        for (index, register) in self.registers.iter().enumerate() {
            writeln!(f, "  .reg .{} {};", register.ty, Register(index as u32))?;
        }
        self.variables.iter().try_for_each(|variable| writeln!(f, "  {variable};"))?;
        body.iter().try_for_each(|statement| write!(f, "{statement}"))?;
        writeln!(f, "}}")
    }
}

impl Display for Module {
    fn fmt(&self, f: &mut Formatter) -> Result {
        writeln!(f, ".version {}\n.target {}\n.address_size 64", self.version, self.target)?;
        // Initializers and calls may name any function, so all are declared first.
        for function in self.functions.iter().filter(|function| !function.is_entry || function.body.is_none()) {
            writeln!(f, "{};", Header(function))?;
        }
        self.variables.iter().try_for_each(|variable| writeln!(f, "{variable};"))?;
        self.functions.iter().filter(|function| function.body.is_some()).try_for_each(|function| function.fmt(f))
    }
}
