//! Every kernel of `tests/cases` gives the finding that its launch file expects, and no other error.

use lanewise_testkit::{Case, kernel_cases, repository};

use crate::{line_of, name_of, replayed, run};

#[test]
fn each_case_gives_its_finding_and_no_other_error() {
    for name in kernel_cases() {
        let text = std::fs::read_to_string(repository().join("tests/cases").join(&name).join("launch.toml")).unwrap();
        let launch: toml::Table = text.parse().unwrap();
        let expectations = launch["expect"].as_array().unwrap();
        let expected =
            expectations.iter().find(|expect| expect.get("finding").is_some_and(|kind| kind.as_str() != Some("none")));
        let mut case = Case::named(&name);
        case.launch.fuel = Some(1 << 16);
        for run in [run(&case), replayed(&case)] {
            let kind = expected.and_then(|expect| expect["finding"].as_str());
            let (wanted, others): (Vec<_>, Vec<_>) = run
                .faults
                .iter()
                .partition(|fault| Some(name_of(&case, fault).replace("in-flight", "race").as_str()) == kind);
            assert!(others.iter().all(|fault| !fault.kind.is_error()), "{name}: {others:?}");
            if let Some(lines) = expected.map(|expect| expect["lines"].as_array().unwrap()) {
                assert!(
                    wanted.iter().any(|fault| lines.contains(&(line_of(&case, fault) as i64).into())),
                    "{name}: {wanted:?}"
                );
            }
        }
    }
}
