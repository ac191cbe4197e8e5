//! Expressions by themselves, over a few variables in a made-up thread.

use lanewise_expr::*;
use lanewise_ptx::Space;
use lanewise_symbols::{Scalar, Symbols, Type};
use rand::prelude::*;

/// Where `row` is, which `cursor` points into.
const ROW: u64 = 0x1000;

struct Thread {
    symbols: Symbols,
    /// Each with its bytes, unless it has no value yet.
    variables: Vec<(&'static str, Type, Option<Vec<u8>>)>,
}

fn thread(a: i32, b: u32) -> Thread {
    let row = Type::Array { of: Type::from(Scalar::I16).into(), length: Some(3) };
    let variables = vec![
        ("row", row, Some([10i16, -20, 30].map(i16::to_le_bytes).concat())),
        ("cursor", Type::from(Scalar::I16).pointer_to(), Some((ROW + 2).to_le_bytes().into())),
        ("a", Scalar::I32.into(), Some(a.to_le_bytes().into())),
        ("b", Scalar::U32.into(), Some(b.to_le_bytes().into())),
        ("third", Scalar::F32.into(), Some((1.0f32 / 3.0).to_le_bytes().into())),
        ("later", Scalar::I32.into(), None),
    ];
    Thread { symbols: Symbols::default(), variables }
}

impl Environment for Thread {
    fn symbols(&self) -> &Symbols {
        &self.symbols
    }

    fn shape(&self) -> Shape {
        Shape { grid: [4, 1, 1], block: [8, 2, 1], global_offset: [0; 3], shortfall: [0; 3], dimensions: 3 }
    }

    fn dialect(&self) -> Dialect {
        Dialect::Cpp
    }

    fn meaning(&self, name: &str) -> Option<Meaning> {
        let index = self.variables.iter().position(|variable| variable.0 == name)?;
        Some(Meaning::Variable(VariableId(index as u32), self.variables[index].1.clone()))
    }

    fn unknown(&self, name: &str) -> Error {
        Error::Invalid(format!("no `{name}`"))
    }

    fn type_named(&self, name: &str) -> Option<Type> {
        builtin_type(name)
    }

    fn definition(&self, name: &str) -> Option<Definition> {
        let (parameters, body) = match name {
            "TWICE" => (Some(vec!["x".to_owned()]), "x + x"),
            "ENDLESS" => (None, "ENDLESS + ENDLESS"),
            _ => return None,
        };
        Some(Definition { parameters, body: body.to_owned() })
    }

    fn asked_constant(&self, _: &str) -> Option<Meaning> {
        None
    }

    fn asked_routine(&self, _: &str, _: &[String]) -> Result<Routine, String> {
        Err("there is no compiler".to_owned())
    }

    fn asked_type(&self, _: &str) -> Option<Type> {
        None
    }
}

impl Machine for Thread {
    fn special(&self, _: Special) -> u32 {
        1
    }

    fn read(&self, location: Location, count: u64) -> Reading<u64> {
        let (variable, offset, beyond) = match location {
            Location::Variable(id, offset) => (id.0 as usize, offset as u64, Missing::Outside),
            Location::Memory(address) => (0, address.wrapping_sub(ROW), Missing::Unreadable(address)),
        };
        let bytes = self.variables[variable].2.as_ref().ok_or(Missing::NotAssigned)?;
        let part = bytes.get(offset as usize..).and_then(|rest| rest.get(..count as usize)).ok_or(beyond)?;
        Ok(part.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte)))
    }

    fn address_of(&self, id: VariableId) -> Reading<u64> {
        if id.0 == 0 { Ok(ROW) } else { Err(Missing::NoAddress) }
    }

    fn window(&self, _: Space) -> u64 {
        0
    }
}

impl Thread {
    fn text(&self, expression: &str) -> String {
        let format = Format::natural(&self.symbols, 2);
        compile(expression, self).map_or_else(|error| error.to_string(), |found| show(&found, self, format).text)
    }
}

#[track_caller]
fn shows(expected: &[(&str, &str)]) {
    let shown: Vec<_> = expected.iter().map(|(expression, _)| (*expression, thread(-7, 2).text(expression))).collect();
    assert_eq!(shown.iter().map(|(expression, text)| (*expression, &**text)).collect::<Vec<_>>(), expected);
}

#[test]
fn literals_and_conversions_have_the_types_of_c() {
    shows(&[
        ("a < b", "false"),
        ("a < (long)b", "true"),
        ("a / 2", "-3"),
        ("a % 2", "-1"),
        ("sizeof(2147483648)", "8"),
        ("sizeof(0x80000000)", "4"),
        ("010 + 0b11 + 1'000", "1011"),
        ("(unsigned char)a", "249"),
        ("third * 3", "1.0"),
        ("third * 3.0", "1.0000000298023224"),
        ("*(unsigned *)&third", "1051372203"),
        ("blockIdx.x * blockDim.x + threadIdx.y", "9"),
        ("TWICE(b) * 3", "8"),
    ]);
}

#[test]
fn pointers_move_by_elements_and_a_value_that_is_missing_says_why() {
    shows(&[
        ("cursor[1] + *(cursor - 1)", "40"),
        ("cursor - row", "1"),
        ("row", "[10, -20, …]"),
        ("row[1]@2", "[-20, 30]"),
        ("row[3]", "outside the variable"),
        ("cursor[2]", "unreadable address 0x1006"),
        ("&a", "kept in a register, so it has no address"),
        ("b / (a + 7)", "division by zero"),
        ("later + 1", "not yet assigned"),
        ("a > 0 && later", "false"),
        ("b ? a : later", "-7"),
    ]);
}

#[test]
fn what_is_no_expression_is_refused_with_a_reason() {
    shows(&[
        ("a = 1", "an expression cannot assign; `==` compares"),
        ("a++", "an expression cannot change a value"),
        ("a +", "expected a value at the end"),
        ("a[0]", "a value of type `int` cannot be indexed"),
        ("c", "no `c`"),
        ("TWICE(a, b)", "the macro is `TWICE(x)`"),
        ("ENDLESS", "an expression may have at most 512 tokens"),
        (&format!("{}a{}", "(".repeat(70), ")".repeat(70)), "an expression may nest at most 64 deep"),
    ]);
}

/// A text, its value's bits, and whether its type is `unsigned` and not `int`.
fn generated(random: &mut StdRng, (a, b): (i32, u32), depth: u32) -> (String, u32, bool) {
    if depth == 0 {
        return [("a".into(), a as u32, false), ("b".into(), b, true), ("77".into(), 77, false)]
            .choose(random)
            .cloned()
            .unwrap();
    }
    let (left, x, is_left_unsigned) = generated(random, (a, b), depth - 1);
    let (right, y, is_right_unsigned) = generated(random, (a, b), depth - 1);
    let is_unsigned = is_left_unsigned || is_right_unsigned;
    let signed = |bits: u32| if is_unsigned { i64::from(bits) } else { i64::from(bits as i32) };
    match random.random_range(0..6) {
        0 => (format!("({left} - {right})"), x.wrapping_sub(y), is_unsigned),
        1 => (format!("({left} * {right})"), x.wrapping_mul(y), is_unsigned),
        2 => (format!("({left} / ({right} | 1))"), (signed(x) / signed(y | 1)) as u32, is_unsigned),
        3 => (format!("+({left} < {right})"), (signed(x) < signed(y)).into(), false),
        4 if is_left_unsigned => (format!("({left} >> ({right} & 31))"), x >> (y & 31), true),
        4 => (format!("({left} >> ({right} & 31))"), (x as i32 >> (y & 31)) as u32, false),
        _ => (format!("({left} & 1 ? ~{left} : {right})"), if x & 1 == 1 { !x } else { y }, is_unsigned),
    }
}

#[test]
fn generated_arithmetic_agrees_with_the_processors() {
    let random = &mut StdRng::seed_from_u64(1);
    for _ in 0..2000 {
        let values = (random.random(), random.random());
        let (text, bits, is_unsigned) = generated(random, values, 3);
        let expected = if is_unsigned { bits.to_string() } else { (bits as i32).to_string() };
        assert_eq!(thread(values.0, values.1).text(&text), expected, "{text} with {values:?}");
    }
}
