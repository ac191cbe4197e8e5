//! Writes OpenCL's `printf` as calls of CUDA's `vprintf`, which every engine has.
//! A format is a constant of the program, so one that `vprintf` cannot read is translated here, once.

use std::sync::LazyLock;

use lanewise_builtins::{Scalar, Value};
use lanewise_ptx::{Initializer, Module, Space, Type, Variable};
use regex::bytes::{Captures, Regex};

static CONVERSION: LazyLock<Regex> = LazyLock::new(|| {
    let pattern =
        r"(?<flags>%[-+ #0]*[0-9]*(?:\.[0-9]*)?)(?:v(?<width>2|3|4|8|16))?(?<length>hh|hl|h|l)?(?<kind>[a-zA-Z%])";
    Regex::new(pattern).expect("the pattern is valid")
});

/// A format for `vprintf`, and for each of its arguments a C++ type and expression.
#[derive(Default)]
struct Translation {
    format: Vec<u8>,
    arguments: Vec<(&'static str, String)>,
    is_needed: bool,
}

/// The type in which clang passes the argument. Scalars are promoted, and floats too where there are doubles.
fn passed_as(kind: char, length: &str, width: u8, has_doubles: bool) -> Scalar {
    let is_signed = "di".contains(kind);
    match (length, width) {
        _ if "sp".contains(kind) => Scalar::ULong,
        (_, 1) if "aAeEfFgG".contains(kind) => [Scalar::Float, Scalar::Double][usize::from(has_doubles)],
        ("h", _) if "aAeEfFgG".contains(kind) => Scalar::Half,
        ("l", _) if "aAeEfFgG".contains(kind) => Scalar::Double,
        _ if "aAeEfFgG".contains(kind) => Scalar::Float,
        ("l", _) => Scalar::Long,
        ("hh", 2..) => [Scalar::UChar, Scalar::Char][usize::from(is_signed)],
        ("h", 2..) => [Scalar::UShort, Scalar::Short][usize::from(is_signed)],
        _ => Scalar::Int,
    }
}

fn translate(format: &[u8], has_doubles: bool) -> Translation {
    let mut translation = Translation::default();
    let mut end = 0usize;
    let replace = |found: &Captures| {
        let part = |name| found.name(name).and_then(|part| str::from_utf8(part.as_bytes()).ok()).unwrap_or_default();
        let kind = char::from(found["kind"][0]);
        let width = part("width").parse().unwrap_or(1);
        if kind == '%' {
            return found[0].to_vec();
        }
        let scalar = passed_as(kind, part("length"), width, has_doubles);
        let bytes = Value { scalar, width }.bytes();
        let start = end.next_multiple_of(bytes);
        end = start + bytes;
        let (ty, length) = match scalar {
            _ if kind == 's' => ("char *", ""),
            _ if scalar.is_float() => ("double", ""),
            Scalar::Long => ("long", "ll"),
            Scalar::ULong => ("ulong", ""),
            _ => ("int", if width == 1 { part("length").trim_end_matches("hl") } else { "" }),
        };
        let stored = if kind == 's' { "SPACE(4) char *" } else { scalar.name() };
        translation.arguments.extend((0..width).map(|at| (ty, format!("({ty})(({stored} *)(list + {start}))[{at}]"))));
        translation.is_needed |= width > 1 || kind == 's' || scalar == Scalar::Float;
        vec![format!("{}{length}{kind}", part("flags")); width.into()].join(",").into_bytes()
    };
    let format = CONVERSION.replace_all(format, replace).into_owned();
    Translation { format, ..translation }
}

fn text_of(variable: &Variable) -> Vec<u8> {
    let byte =
        |element: &Initializer| if let Initializer::Bits(bits @ 1..) = element { Some(*bits as u8) } else { None };
    variable.initial.iter().map_while(byte).collect()
}

pub fn definition(module: &Module, has_doubles: bool) -> String {
    let mut constants = String::new();
    let mut branches = String::new();
    let strings = module.variables.iter().filter(|variable| variable.space == Space::Const && variable.ty == Type::B8);
    for (index, variable) in strings.enumerate() {
        let Translation { format, arguments, is_needed: true } = translate(&text_of(variable), has_doubles) else {
            continue;
        };
        let bytes: String = format.iter().map(|byte| format!("{byte}, ")).collect();
        let fields: String = arguments.iter().zip(0..).map(|((ty, _), at)| format!("{ty} a{at}; ")).collect();
        let values: String = arguments.iter().map(|(_, value)| format!("{value}, ")).collect();
        constants += &format!("extern SPACE(4) char format_{index}[] asm(\"{}\");\n", variable.name);
        constants += &format!("SPACE(4) uchar __lanewise_format_{index}[] = {{{bytes}0}};\n");
        branches += &format!(
            "if (format == format_{index}) {{ struct {{ {fields}}} own = {{{values}}}; \
             vprintf((char *)__lanewise_format_{index}, (char *)&own); return 0; }}\n"
        );
    }
    format!(
        "extern \"C\" int vprintf(char *, char *);\n{constants}\
         extern \"C\" int printf(SPACE(4) char *format, char *list) {{\n{branches}vprintf((char *)format, list); return 0; }}\n"
    )
}
