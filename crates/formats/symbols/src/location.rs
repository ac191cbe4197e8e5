//! DWARF location expressions. Read here, since a PTX register's number is its name and overflows gimli's.

use gimli::{EndianSlice, LittleEndian, Reader, constants as dw};

use crate::Location;
use crate::assemble::Assembled;

type Bytes<'a> = EndianSlice<'a, LittleEndian>;

fn register_name(bytes: &mut Bytes) -> Option<String> {
    let name = bytes.read_uleb128().ok()?.to_be_bytes();
    String::from_utf8(name.into_iter().skip_while(|&byte| byte == 0).collect()).ok()
}

fn constant(operation: gimli::DwOp, bytes: &mut Bytes) -> Option<i64> {
    match operation {
        dw::DW_OP_constu => bytes.read_uleb128().map(|value| value as i64).ok(),
        dw::DW_OP_consts => bytes.read_sleb128().ok(),
        dw::DW_OP_const1u => bytes.read_u8().map(i64::from).ok(),
        dw::DW_OP_const1s => bytes.read_i8().map(i64::from).ok(),
        dw::DW_OP_const2u => bytes.read_u16().map(i64::from).ok(),
        dw::DW_OP_const2s => bytes.read_i16().map(i64::from).ok(),
        dw::DW_OP_const4u => bytes.read_u32().map(i64::from).ok(),
        dw::DW_OP_const4s => bytes.read_i32().map(i64::from).ok(),
        dw::DW_OP_const8u | dw::DW_OP_const8s => bytes.read_i64().ok(),
        _ if (dw::DW_OP_lit0..=dw::DW_OP_lit31).contains(&operation) => Some((operation.0 - dw::DW_OP_lit0.0).into()),
        _ => None,
    }
}

/// `None` for an expression that is empty, or that uses an operation beyond the few that the compilers write.
pub fn read(expression: &[u8], assembled: &Assembled) -> Option<Location> {
    let bytes = &mut Bytes::new(expression, LittleEndian);
    let mut current = None;
    let mut pieces = Vec::new();
    while let Ok(operation) = bytes.read_u8().map(gimli::DwOp) {
        current = match (operation, current) {
            (dw::DW_OP_regx, None) => Some(Location::Register(register_name(bytes)?)),
            (dw::DW_OP_bregx, None) => Some(Location::Indirect(register_name(bytes)?, bytes.read_sleb128().ok()?)),
            (dw::DW_OP_addr, None) => {
                let (name, offset) = assembled.symbol_at(bytes.read_u64().ok()?)?;
                Some(Location::Symbol(name.to_owned(), offset))
            }
            (dw::DW_OP_plus_uconst, Some(Location::Symbol(name, offset))) => {
                Some(Location::Symbol(name, offset.checked_add_unsigned(bytes.read_uleb128().ok()?)?))
            }
            (dw::DW_OP_implicit_value, None) => {
                let length = bytes.read_uleb128().ok()?;
                Some(Location::Constant(bytes.split(length as usize).ok()?.to_vec()))
            }
            (dw::DW_OP_not, Some(Location::Constant(value))) => {
                Some(Location::Constant(value.iter().map(|byte| !byte).collect()))
            }
            // DWARF 2 has no `stack_value`, so a constant is the value with or without it.
            (dw::DW_OP_stack_value, value @ Some(Location::Constant(_))) => value,
            (dw::DW_OP_stack_value, Some(Location::Indirect(name, 0))) => Some(Location::Register(name)),
            (dw::DW_OP_piece, part) => {
                pieces.push((part, bytes.read_uleb128().ok()?));
                None
            }
            (other, None) => Some(Location::Constant(constant(other, bytes)?.to_le_bytes().to_vec())),
            _ => return None,
        };
    }
    if pieces.is_empty() { current } else { Some(Location::Pieces(pieces)) }
}
