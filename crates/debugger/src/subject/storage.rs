//! Where a variable's bytes are in a planned function: the debug information's answer, as the planner changed it.

use lanewise_launch::Argument;
use lanewise_plan::{FunctionId, Home};
use lanewise_ptx::Register;
use lanewise_symbols::Location;

use crate::subject::Subject;

#[derive(Clone, Copy, Debug)]
pub enum Content {
    Register(Register),
    Constant(u64),
}

/// At most eight bytes. It may begin before its variable, or end after it.
#[derive(Clone, Copy, Debug)]
pub struct Cell {
    pub offset: i64,
    pub bytes: u64,
    pub content: Content,
}

/// With the variable's offset from it.
#[derive(Clone, Debug)]
pub enum Base {
    /// The function's own frame, whose address is in the register.
    Frame(Register, i64),
    Pointer(Register, i64),
    /// A global, constant or shared variable.
    Module(String, i64),
}

#[derive(Clone, Debug, Default)]
pub struct Storage {
    pub cells: Vec<Cell>,
    /// Where the bytes are that no cell has.
    pub rest: Option<Base>,
    /// Whether bytes that are nowhere were taken out by the compiler, rather than never assigned.
    pub is_removed: bool,
    /// In place of cells.
    pub tensor: Option<std::sync::Arc<crate::subject::tensor::Tensor>>,
}

fn constant_cells(bytes: &[u8], start: i64) -> impl Iterator<Item = Cell> {
    bytes.chunks(8).zip((start..).step_by(8)).map(|(chunk, offset)| {
        let bits = chunk.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
        Cell { offset, bytes: chunk.len() as u64, content: Content::Constant(bits) }
    })
}

impl Subject {
    pub fn storage(&self, function: FunctionId, location: Option<&Location>, bytes: u64) -> Storage {
        let planned = &self.plan[function];
        let register_named = |wanted: &str| {
            planned.homes.iter().find_map(|home| match home {
                Home::Register { name, register } if name == wanted => Some(*register),
                _ => None,
            })
        };
        let mut storage = Storage { is_removed: !self.symbols.is_described, ..Storage::default() };
        match location {
            None => {}
            Some(Location::Register(name)) => storage.cells.extend(register_named(name).map(|register| {
                let bytes = bytes.min(planned.registers[register.index()].bytes().min(8).into());
                Cell { offset: 0, bytes, content: Content::Register(register) }
            })),
            Some(Location::Indirect(name, offset)) => {
                storage.rest = register_named(name).map(|register| Base::Pointer(register, *offset))
            }
            Some(Location::Constant(value)) => {
                storage.cells.extend(constant_cells(&value[..value.len().min(bytes as usize)], 0))
            }
            Some(Location::Symbol(symbol, offset)) => return self.in_symbol(function, symbol, *offset, bytes),
            Some(Location::Tensor(assignments)) => storage.tensor = self.tensor(assignments),
            Some(Location::Pieces(pieces)) => {
                let mut start = 0;
                for (piece, bytes) in pieces {
                    let cells = self.storage(function, piece.as_ref(), *bytes).cells;
                    storage.cells.extend(cells.into_iter().map(|cell| Cell { offset: cell.offset + start, ..cell }));
                    start = start.saturating_add_unsigned(*bytes);
                }
            }
        }
        storage
    }

    fn in_symbol(&self, function: FunctionId, wanted: &str, start: i64, size: u64) -> Storage {
        let mut storage = Storage::default();
        if self.plan.variables.iter().any(|variable| variable.name == wanted) {
            return Storage { rest: Some(Base::Module(wanted.to_owned(), start)), ..storage };
        }
        for home in &self.plan[function].homes {
            match home {
                Home::Memory { symbol, address } if symbol == wanted => {
                    storage.rest = Some(Base::Frame(*address, start))
                }
                &Home::Promoted { ref symbol, offset, bytes, register } if symbol == wanted => {
                    let cell =
                        Cell { offset: offset - start, bytes: bytes.into(), content: Content::Register(register) };
                    storage
                        .cells
                        .extend((cell.offset < size as i64 && cell.offset + i64::from(bytes) > 0).then_some(cell));
                }
                _ => {}
            }
        }
        let parameter = self.plan.entry().parameters.iter().position(|parameter| parameter.name == wanted);
        match parameter.and_then(|index| self.launch.arguments.get(index)) {
            Some(Argument::Bytes(bytes)) if storage.cells.is_empty() && storage.rest.is_none() => {
                storage.cells.extend(constant_cells(bytes, -start));
            }
            // A shared array that the kernel never uses is not in the plan.
            _ => storage.is_removed = !wanted.starts_with(lanewise_ptx::FRAME_PREFIX),
        }
        storage
    }
}
