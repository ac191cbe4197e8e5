//! Reads the symbols of a kernel that was written in Python, from its description and its `.loc` lines.

use std::ops::Range;
use std::sync::Arc;

use lanewise_program::Program;
use lanewise_program::description::{self, Description, Form, Home};
use lanewise_ptx::{Module, Pc, Statement};

use crate::{
    FileId, Kernel, KernelParameter, Line, LineStart, Location, Member, RecordId, Scalar, Scope, ScopeId, ScopeKind,
    Symbols, Type, Variable,
};

const NUMPY_NAMES: [(&str, Scalar); 13] = [
    ("bool", Scalar::Bool),
    ("int8", Scalar::I8),
    ("uint8", Scalar::U8),
    ("int16", Scalar::I16),
    ("uint16", Scalar::U16),
    ("int32", Scalar::I32),
    ("uint32", Scalar::U32),
    ("int64", Scalar::I64),
    ("uint64", Scalar::U64),
    ("float16", Scalar::F16),
    ("bfloat16", Scalar::Bf16),
    ("float32", Scalar::F32),
    ("float64", Scalar::F64),
];

impl Scalar {
    pub fn from_numpy_name(name: &str) -> Option<Self> {
        NUMPY_NAMES.iter().find(|(known, _)| *known == name).map(|&(_, scalar)| scalar)
    }

    pub fn numpy_name(self) -> &'static str {
        NUMPY_NAMES.iter().find(|(_, known)| *known == self).map_or(self.name(), |(name, _)| name)
    }
}

impl Symbols {
    /// `None` where the description refers to something that is not there.
    pub(crate) fn described(program: &Program, description: &Description, module: &Module) -> Option<Self> {
        let user_files = program.files.iter().map(|file| file.is_user).collect();
        let mut symbols = Self { user_files, is_described: true, ..Self::default() };
        for frame in &description.frames {
            symbols.add_frame(frame)?;
        }
        let stretches = symbols.attach_points(description, module)?;
        for (variable, code) in description.variables.iter().zip(stretches) {
            symbols.add_variable(variable, code)?;
        }
        for array in &description.shared_arrays {
            let declared = symbols.scopes.get(array.frame as usize)?.kind.declared();
            let ty = symbols.type_of(&array.ty)?;
            let locations = vec![(Pc(0)..Pc(u32::MAX), Location::Symbol(array.symbol.clone(), 0))];
            let name = array.name.clone();
            symbols.globals.push(Variable { name, ty, declared, is_parameter: false, locations, binding: None });
        }
        let entry = module.functions.iter().find(|function| function.is_entry && function.body.is_some())?;
        let mut parameters = Vec::new();
        for (index, passed) in entry.parameters.iter().enumerate() {
            let description::Parameter { name, ty, default } = description.parameters.get(index)?;
            let ty = symbols.type_of(ty)?;
            let bytes = passed.bytes();
            parameters.push(KernelParameter {
                is_restricted: false,
                name: name.clone(),
                ty,
                bytes,
                pointee: None,
                default: *default,
            });
        }
        let kind = &symbols.scopes.first()?.kind;
        let name = kind.name().to_owned();
        symbols.kernels.push(Kernel { symbol: entry.name.clone(), name, declared: kind.declared(), parameters });
        Some(symbols)
    }

    fn line_in(&self, file: u32, number: u32) -> Option<Line> {
        ((file as usize) < self.user_files.len() && number > 0).then_some(Line { file: FileId(file), number })
    }

    fn add_frame(&mut self, frame: &description::Frame) -> Option<()> {
        let name = frame.name.clone();
        let declared = Some(self.line_in(frame.file, frame.line)?);
        let kind = match frame.caller {
            None => ScopeKind::Function { name, declared },
            Some(caller) => {
                let file = self.scopes.get(caller.frame as usize)?.kind.declared()?.file;
                ScopeKind::Inlined { name, declared, called_from: Some(self.line_in(file.0, caller.line)?) }
            }
        };
        let parent = frame.caller.map(|caller| ScopeId(caller.frame));
        self.scopes.push(Scope { kind, parent, code: Pc(0)..Pc(0), variables: Vec::new() });
        Some(())
    }

    /// Gives, for each variable, the code in which its name means it.
    fn attach_points(&mut self, description: &Description, module: &Module) -> Option<Vec<Vec<Range<Pc>>>> {
        let instructions = module.functions.iter().flat_map(|function| function.instructions());
        let n_instructions = instructions.map(|(pc, _)| pc.0 as usize + 1).max()?;
        self.line_starts = vec![None; n_instructions];
        self.lines = vec![None; n_instructions];
        self.innermost = vec![None; n_instructions];
        let mut stretches = vec![Vec::<Range<Pc>>::new(); description.variables.len()];
        for function in &module.functions {
            for run in function.statements().chunk_by(|_, next| !matches!(next, Statement::Loc(_))) {
                let Statement::Loc(loc) = &run[0] else { continue };
                let mut pcs = run.iter().filter_map(|statement| match statement {
                    Statement::Instruction(pc, _) => Some(*pc),
                    _ => None,
                });
                let Some(first) = pcs.next() else { continue };
                let end = Pc(pcs.next_back().unwrap_or(first).0 + 1);
                let point = description.points.get(loc.column as usize)?;
                let line = self.line_in(loc.file.checked_sub(1)?, loc.line)?;
                self.cover(ScopeId(point.frame), line, first..end)?;
                self.line_starts[first.0 as usize] =
                    point.is_stop.then_some(LineStart { line, column: 0, is_closing_brace: false });
                for &variable in &point.variables {
                    let code = stretches.get_mut(variable as usize)?;
                    match code.last_mut() {
                        Some(last) if last.end == first => last.end = end,
                        _ => code.push(first..end),
                    }
                }
            }
        }
        Some(stretches)
    }

    fn cover(&mut self, frame: ScopeId, line: Line, code: Range<Pc>) -> Option<()> {
        let indices = code.start.0 as usize..code.end.0 as usize;
        self.lines[indices.clone()].fill(Some(line));
        self.innermost[indices].fill(Some(frame));
        let mut next = Some(frame);
        while let Some(id) = next {
            let scope = self.scopes.get_mut(id.0 as usize)?;
            scope.code = if scope.code.is_empty() { code.clone() } else { scope.code.start..code.end };
            next = scope.parent;
        }
        Some(())
    }

    fn add_variable(&mut self, variable: &description::Variable, code: Vec<Range<Pc>>) -> Option<()> {
        let ty = self.type_of(&variable.ty)?;
        let location = match &variable.home {
            Home::Tensor(assignments) => Location::Tensor(assignments.as_slice().into()),
            Home::Registers(parts) => Location::Pieces(
                parts.iter().map(|(name, bytes)| (Some(Location::Register(name.clone())), *bytes)).collect(),
            ),
        };
        let scope = self.scopes.get_mut(variable.frame as usize)?;
        scope.variables.push(Variable {
            name: variable.name.clone(),
            ty,
            // A name is the whole function's.
            declared: scope.kind.declared(),
            is_parameter: variable.is_parameter,
            locations: code.into_iter().map(|code| (code, location.clone())).collect(),
            binding: None,
        });
        Some(())
    }

    fn type_of(&mut self, described: &description::Type) -> Option<Type> {
        let name: Arc<str> = described.name.as_str().into();
        let plain = match &described.form {
            Form::Scalar(scalar) => Scalar::from_numpy_name(scalar)?.into(),
            Form::Pointer(to) => self.type_of(to)?.pointer_to(),
            Form::Array { of, shape } => {
                let row = |of: Type, &length| Type::Array { of: of.into(), length: (length > 0).then_some(length) };
                shape.iter().rev().fold(self.type_of(of)?, row)
            }
            Form::Record { bytes, members } => {
                let member = |description::Member { name, offset, ty }: &description::Member| {
                    let ty = self.type_of(ty)?;
                    Some(Member { name: name.clone(), ty, offset: *offset, bits: None, is_transparent: false })
                };
                let members = members.iter().map(member).collect::<Option<_>>()?;
                self.records.push(members);
                return Some(Type::Record { id: RecordId(self.records.len() as u32 - 1), name, bytes: *bytes });
            }
            Form::Opaque => return Some(Type::Opaque { name, bytes: 0 }),
        };
        Some(Type::Named { name, ty: plain.into() })
    }
}
