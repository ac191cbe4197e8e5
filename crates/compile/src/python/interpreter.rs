//! The Python of whoever runs the command.

use std::process::Command;

use crate::Error;

pub(super) const SETTING: &str = "LANEWISE_PYTHON";

pub(super) fn python() -> Command {
    Command::new(std::env::var_os(SETTING).unwrap_or("python3".into()))
}

pub(super) fn no_python(error: std::io::Error) -> Error {
    let name = python().get_program().display().to_string();
    Error::Unavailable(format!("cannot run {name}: {error}\nhelp: install Python 3.10 or later, or set {SETTING}"))
}
