//! What the debug information says about a program: its kernels, scopes, variables and lines.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use lanewise_program::description::Assigned;
use lanewise_ptx::{Pc, Space};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::{Enum, Member, RecordId, Type};

/// An index into the program's files.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct FileId(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Line {
    pub file: FileId,
    pub number: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LineStart {
    pub line: Line,
    pub column: u32,
    /// Whether the code belongs to a `}`: a jump out of a branch, destructors, or a return.
    pub is_closing_brace: bool,
}

#[derive(Clone, Debug)]
pub struct Kernel {
    /// The entry's name in the PTX.
    pub symbol: String,
    /// As the source spells it, with namespaces and template arguments: `ops::split<float>`.
    pub name: String,
    pub declared: Option<Line>,
    /// One for each of the entry's PTX parameters, in order.
    pub parameters: Vec<KernelParameter>,
}

#[derive(Clone, Debug)]
pub struct KernelParameter {
    pub name: String,
    pub ty: Type,
    /// How many bytes a launch passes.
    pub bytes: u64,
    /// `Shared` for an OpenCL `__local` argument.
    pub pointee: Option<Space>,
    /// The bits of its default argument, where that is a number or a null pointer.
    pub default: Option<u64>,
    /// A pointer that is declared `restrict`.
    pub is_restricted: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ScopeId(pub u32);

#[derive(Clone, Debug, PartialEq)]
pub enum ScopeKind {
    Function { name: String, declared: Option<Line> },
    Inlined { name: String, declared: Option<Line>, called_from: Option<Line> },
    Block,
}

impl ScopeKind {
    pub fn declared(&self) -> Option<Line> {
        match self {
            Self::Function { declared, .. } | Self::Inlined { declared, .. } => *declared,
            Self::Block => None,
        }
    }

    pub fn is_lambda(&self) -> bool {
        self.name().rsplit_once("::operator()").is_some_and(|(owner, _)| owner.ends_with('}') || owner.contains("$_"))
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Function { name, .. } | Self::Inlined { name, .. } => name,
            Self::Block => "",
        }
    }
}

#[derive(Clone, Debug)]
pub struct Scope {
    pub kind: ScopeKind,
    pub parent: Option<ScopeId>,
    pub code: Range<Pc>,
    pub variables: Vec<Variable>,
}

#[derive(Clone, Debug)]
pub struct Variable {
    pub name: String,
    pub ty: Type,
    pub declared: Option<Line>,
    pub is_parameter: bool,
    /// Where it lives over each stretch of code. Outside them it has no value.
    pub locations: Vec<(Range<Pc>, Location)>,
    pub binding: Option<Binding>,
}

/// A structured binding has no place of its own. It names a member of another variable of its scope.
#[derive(Clone, Debug)]
pub struct Binding {
    pub holder: String,
    pub member: String,
}

impl Variable {
    pub fn location_at(&self, pc: Pc) -> Option<&Location> {
        self.locations.iter().find(|(code, _)| code.contains(&pc)).map(|(_, location)| location)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Location {
    /// The value is in the register of this name.
    Register(String),
    /// The value is in memory, this far past the generic address in a register.
    Indirect(String, i64),
    /// The value is in memory, this far into a PTX variable or parameter.
    Symbol(String, i64),
    /// The value's own bytes.
    Constant(Vec<u8>),
    /// Consecutive parts and their sizes in bytes. A part with no location was removed.
    Pieces(Vec<(Option<Location>, u64)>),
    /// The elements are spread over the block's threads, by whichever of these assignments was made last.
    Tensor(Arc<[Assigned]>),
}

#[derive(Debug, Default)]
pub struct Symbols {
    pub kernels: Vec<Kernel>,
    /// The entry that the compiler took a launch file's template arguments to mean.
    pub instantiated: Option<String>,
    pub scopes: Vec<Scope>,
    /// Variables and constants at namespace or class scope, by their qualified names.
    pub globals: Vec<Variable>,
    /// Typedefs, records and enums by name, for casts.
    pub named_types: FxHashMap<String, Type>,
    pub enums: Vec<Arc<Enum>>,
    /// Whether they come from a description. Then each line start is a statement's, and a variable has a location
    /// just where its name means it.
    pub is_described: bool,
    pub(crate) records: Vec<Vec<Member>>,
    /// For each record, nvcc's mangled name of its first base, and that name demangled once it is asked for.
    pub(crate) bases: Vec<Option<(String, OnceLock<String>)>>,
    /// For each instruction, the `.loc` that it directly follows.
    pub(crate) line_starts: Vec<Option<LineStart>>,
    /// For each instruction, the last line named before it in its function.
    pub(crate) lines: Vec<Option<Line>>,
    pub(crate) innermost: Vec<Option<ScopeId>>,
    pub(crate) user_files: Vec<bool>,
}

impl Symbols {
    pub fn kernel(&self, symbol: &str) -> Option<&Kernel> {
        self.kernels.iter().find(|kernel| kernel.symbol == symbol)
    }

    /// Without the kernels that a library's headers bring along, unless there are no others.
    pub fn own_kernels(&self) -> impl Iterator<Item = &Kernel> + Clone {
        let is_own = |kernel: &Kernel| kernel.declared.is_none_or(|line| self.is_user(line));
        let has_own = self.kernels.iter().any(is_own);
        self.kernels.iter().filter(move |kernel| !has_own || is_own(kernel))
    }

    pub fn members(&self, record: RecordId) -> &[Member] {
        &self.records[record.0 as usize]
    }

    /// The type of a record's first base, with its namespaces and no typedefs. A type's own name may have neither.
    pub fn base_spelling(&self, record: RecordId) -> Option<&str> {
        let (mangled, spelling) = self.bases.get(record.0 as usize)?.as_ref()?;
        Some(spelling.get_or_init(|| crate::demangle(&format!("_Z{mangled}"))))
    }

    /// The offset and path (`.from`, `.rows[2]`) of each pointer that a value of this type holds, with its type.
    pub fn pointers_in(&self, ty: &Type) -> Vec<(u64, String, Type)> {
        let mut found = Vec::new();
        let mut pending = vec![(0u64, String::new(), ty)];
        // A kernel's parameters total 32 KiB at most, so this bounds only damaged types.
        for _ in 0..1 << 16 {
            let Some((offset, path, ty)) = pending.pop() else { break };
            match ty.plain() {
                Type::Pointer { .. } | Type::Reference(_) => found.push((offset, path, ty.clone())),
                Type::Record { id, .. } => pending.extend(self.members(*id).iter().rev().map(|member| {
                    let path = if member.is_transparent { path.clone() } else { format!("{path}.{}", member.name) };
                    (offset.saturating_add(member.offset), path, &member.ty)
                })),
                Type::Array { of, length: Some(length @ ..=4096) } if of.bytes() >= 8 => {
                    let element = |index: u64| {
                        (offset.saturating_add(index.saturating_mul(of.bytes())), format!("{path}[{index}]"), &**of)
                    };
                    pending.extend((0..*length).rev().map(element));
                }
                _ => {}
            }
        }
        found
    }

    pub fn scope(&self, id: ScopeId) -> &Scope {
        &self.scopes[id.0 as usize]
    }

    /// The function or inlined call that a scope is, or is a block of.
    pub fn frame_of(&self, mut id: ScopeId) -> ScopeId {
        while let Scope { kind: ScopeKind::Block, parent: Some(parent), .. } = self.scope(id) {
            id = *parent;
        }
        id
    }

    /// The line that this instruction begins. Only such an instruction can be a stop.
    pub fn line_starting_at(&self, pc: Pc) -> Option<LineStart> {
        self.line_starts.get(pc.0 as usize).copied().flatten()
    }

    pub fn line_at(&self, pc: Pc) -> Option<Line> {
        self.lines.get(pc.0 as usize).copied().flatten()
    }

    pub fn is_user(&self, line: Line) -> bool {
        self.user_files.get(line.file.0 as usize).copied().unwrap_or(false)
    }

    /// The scopes around an instruction, from the innermost out to its function.
    pub fn scopes_at(&self, pc: Pc) -> impl Iterator<Item = ScopeId> + '_ {
        std::iter::successors(self.innermost.get(pc.0 as usize).copied().flatten(), |&id| self.scope(id).parent)
    }

    /// The frames at an instruction, inlined ones first, each with the line that it is on.
    pub fn frames_at(&self, pc: Pc) -> impl Iterator<Item = (ScopeId, Option<Line>)> + '_ {
        let mut line = self.line_at(pc);
        self.scopes_at(pc).filter_map(move |id| match self.scope(id).kind {
            ScopeKind::Block => None,
            ScopeKind::Function { .. } => Some((id, line)),
            ScopeKind::Inlined { called_from, .. } => Some((id, std::mem::replace(&mut line, called_from))),
        })
    }

    /// The innermost line of the user's own code among the frames at an instruction.
    pub fn user_line_at(&self, pc: Pc) -> Option<Line> {
        self.frames_at(pc).filter_map(|(_, line)| line).find(|&line| self.is_user(line))
    }
}
