//! Stored files have no field names, so a type that changes shape must get a new version.

mod describe;

use lanewise_stored::Stored;

use crate::support::repository;
use describe::describe;

/// The last version of each format that a release has written. Raise these with each release.
const RELEASED: [(&str, u32); 4] = [("program", 1), ("launch", 2), ("plan", 1), ("run", 1)];

const RECORD: &str = "LANEWISE_RECORD_SHAPES=1 cargo test --workspace --test product shapes";

fn complaint<T: Stored>() -> Option<String> {
    let name = T::NAME;
    let version = T::VERSION;
    let path = repository().join(format!("tests/product/shapes/{name}-{version}.txt"));
    let shape = describe::<T>();
    let recorded = std::fs::read_to_string(&path).unwrap_or_default();
    let is_released = RELEASED.iter().any(|&(format, last)| format == name && version <= last);
    if shape == recorded {
        return None;
    }
    if std::env::var_os("LANEWISE_RECORD_SHAPES").is_some() && (!is_released || recorded.is_empty()) {
        std::fs::write(path, shape).unwrap();
        return None;
    }
    let difference = similar::TextDiff::from_lines(&recorded, &shape).unified_diff().context_radius(1).to_string();
    let first =
        if is_released { "It is released: raise its VERSION and write the upgrade. Then record" } else { "Record" };
    Some(format!("{difference}Version {version} of `{name}` has changed shape. {first} the new shape:\n    {RECORD}\n"))
}

#[test]
fn no_stored_type_changes_shape_unnoticed() {
    let complaints = [
        complaint::<lanewise_program::Program>(),
        complaint::<lanewise_launch::Launch>(),
        complaint::<lanewise_launch::Results>(),
        complaint::<lanewise_plan::Plan>(),
        complaint::<lanewise_trace::Run>(),
    ];
    let text: String = complaints.into_iter().flatten().collect();
    assert!(text.is_empty(), "{text}");
}

#[test]
fn a_shape_has_every_variant_of_every_type_within() {
    #[derive(serde::Deserialize)]
    #[expect(dead_code, reason = "only its shape is read")]
    enum Tree {
        Leaf,
        Branch { weight: Option<Result<u8, String>>, children: Vec<Tree> },
    }
    let expected =
        "Result\n  Ok(u8)\n  Err(text)\nTree\n  Leaf()\n  Branch(weight: maybe(Result), children: list(Tree))\n";
    assert_eq!(describe::<Tree>(), expected);
}
