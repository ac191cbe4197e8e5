//! The parser on the forms that compilers and inline assembly write.

use lanewise_ptx::{Datum, Initializer, Operand, Statement, parse};

const MODULE: &str = r#"
.version 9.0
.target sm_90, debug
.address_size 64
.func (.param .b32 out) twice(.param .b32 in);
.global .align 8 .u64 table[3] = {0, twice, generic(cells)+4};
.const .align 4 .f32 cells[2][2] = {{0f3F800000, 1.5}, {-2.5e-1}};
.extern .shared .align 16 .b8 pool[];
.visible .entry kernel(.param .u64 .ptr .shared .align 4 first) .maxntid 64, 1, 1
{
    .reg .b32 %r<3>; /* a comment */
    .loc 1 7 5, function_name $L__info_string0, inlined_at 1 9 3
    { .reg.pred p; again: shfl.sync.up.b32 %r1|p, %r2, 1, 0, -1; @!p bra again; }
    { .reg .pred p; @p bra again; again: ld.shared::cta.v2.b32 {%r0, _}, [pool+-8]; }
    mov.u32 %r0, %tid.x;
    ret;
}
.func (.param .b32 out) twice(.param .b32 in) { ret; }
.file 1 "caf\303\251 au lait.cu"
.section .debug_info { start: .b8 1, 2 .b16 -1 .b32 .debug_loc+39 }
"#;

#[test]
fn scopes_are_flattened_and_printing_keeps_the_meaning() {
    let module = parse(MODULE).unwrap();
    let kernel = module.function("kernel").unwrap();
    let lines: Vec<_> = kernel.statements().iter().map(|statement| statement.to_string().trim().to_owned()).collect();
    assert_eq!(
        lines[1..8],
        [
            "again$2:",
            "shfl.sync.up.b32 %v1|%v3, %v2, 1, 0, -1;",
            "@!%v3 bra again$2;",
            "@%v4 bra again$4;",
            "again$4:",
            "ld.shared::cta.v2.b32 {%v0, _}, [pool+-8];",
            "mov.u32 %v0, %tid.x;",
        ]
    );
    assert!(matches!(kernel.statements()[0], Statement::Loc(loc) if (loc.line, loc.column) == (7, 5)));
    assert_eq!(kernel.instructions().nth(4).unwrap().1.sources(), [Operand::Special("%tid.x".into())]);
    assert_eq!(module.functions.len(), 2);
    assert_eq!(parse(&module.to_string()).unwrap().to_string(), module.to_string());
}

#[test]
fn data_reads_as_its_bytes_and_addresses() {
    let module = parse(MODULE).unwrap();
    let [table, cells, pool] = &module.variables[..] else { panic!() };
    assert_eq!(table.initial[2], Initializer::Address { symbol: "cells".into(), offset: 4, generic: true, byte: None });
    assert_eq!((cells.bytes(), &cells.initial[1]), (16, &Initializer::Bits(1.5f32.to_bits().into())));
    assert!(pool.is_dynamic_shared());
    assert_eq!(module.files[&1], "café au lait.cu");
    assert_eq!(module.sections[0].data[1], Datum::Bytes(vec![1, 2, 255, 255]));
}

#[test]
fn an_error_names_its_line_and_limits_hold() {
    let error = |text: &str| parse(text).unwrap_err().to_string();
    assert_eq!(error(".entry k() {\n add.s32 a b; }"), "PTX line 2: expected `,`, found `b`");
    assert_eq!(error(&format!(".entry k() {}", "{".repeat(100))), "PTX line 1: nested more than 64 deep");
    assert_eq!(
        error(".entry k() { .reg .b32 %r<999999999>; }"),
        "PTX line 1: a function may have at most 4194304 registers"
    );
}
