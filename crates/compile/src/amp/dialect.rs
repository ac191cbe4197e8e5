//! Respells what only Microsoft's compiler takes. Everything stays on the line where the user has it.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::Unit;
use crate::sources::files::as_shown;
use crate::sources::includes::{Include, included};

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a valid pattern")
}

static REWRITES: LazyLock<[(Regex, &str); 3]> = LazyLock::new(|| {
    [
        // `restrict` becomes an attribute, which clang takes only before a lambda's `mutable`.
        (pattern(r"\bmutable(\s+)(restrict\s*\([a-z, ]*\))"), "${2}${1}mutable"),
        // Inside a template these need the keyword, and elsewhere it does no harm.
        (pattern(r"(\.|->)((?:tile|reinterpret_as|view_as)\s*<[^;()]*>\s*\()"), "${1}template ${2}"),
        // The standard's exception takes no message.
        (pattern(r"\b(throw\s+(?:new\s+)?)(?:std::)?exception(\s*\(\s*[^)\s])"), "${1}std::runtime_error${2}"),
    ]
});
static OTHER_MAIN: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?m)^([ \t]*(?:void\s+(?:__cdecl\s+)?)(?:main|_tmain|wmain)|[ \t]*int\s+(?:__cdecl\s+)?wmain)(\s*\()")
});
static TILE_STATIC: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"\btile_static\s+(?<type>(?:\w+::)*(?<class>\w+)(?:<[^;\n]*>)?)\s+(?<name>\w+)\s*(?<lengths>(?:\[[^;\n\]]*\]\s*)*);",
    )
});

static SHAPE_BY_REFERENCE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"([(,]\s*)((?:\w+::)?(?:extent|index)<\w+>\s*&\s*(?<name>\w+))"));

/// Microsoft's compiler binds a temporary to any reference. One that is never assigned to may as well be const.
fn with_const_shapes(text: &str) -> String {
    let with_const = |found: &Captures| {
        let assignment =
            pattern(&format!(r"\b{0}\s*(?:\[[^\]]*\]\s*)?(?:[-+*/%]?=[^=]|\+\+|--)|(?:\+\+|--){0}\b", &found["name"]));
        format!("{}{}{}", &found[1], if assignment.is_match(text) { "" } else { "const " }, &found[2])
    };
    SHAPE_BY_REFERENCE.replace_all(text, with_const).into_owned()
}

/// Whether the sources define a class of this name with a constructor or a member's initializer.
fn is_constructed(class: &str, unit: &Unit) -> bool {
    let definition =
        pattern(&format!(r"\b(?:struct|class)\s+{class}\b[^;{{]*\{{(?:[^}}]*=|(?s:.*?)[^\w:]{class}\s*\()"));
    unit.files.values().any(|bytes| definition.is_match(&as_shown(bytes)))
}

pub(super) fn respelled(source: &[u8], unit: &Unit) -> String {
    let mut text = with_const_shapes(&as_shown(source));
    let includes: Vec<_> = included(text.as_bytes()).filter(|include| include.name.contains('\\')).collect();
    for Include { place, .. } in includes {
        text.replace_range(place.clone(), &text[place].replace('\\', "/"));
    }
    for (found, replacement) in REWRITES.iter() {
        text = found.replace_all(&text, *replacement).into_owned();
    }
    let in_union = |found: &Captures| match is_constructed(&found["class"], unit) {
        true => {
            let ty = &found["type"];
            let name = &found["name"];
            let lengths = &found["lengths"];
            format!("tile_static __tile_static<{ty}{lengths}> {name}_; auto &{name} = {name}_.value;")
        }
        false => found[0].to_owned(),
    };
    text = TILE_STATIC.replace_all(&text, in_union).into_owned();
    if OTHER_MAIN.is_match(&text) {
        let renamed = |found: &Captures| {
            let result = found[1].trim_end_matches(|letter: char| !letter.is_whitespace());
            format!("{result}__windows_main{}", &found[2])
        };
        text = OTHER_MAIN.replace_all(&text, renamed).into_owned();
        text += "\nint main(int count, char **words) { return __windows::start(__windows_main, count, words); }\n";
    }
    text
}
