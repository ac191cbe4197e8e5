//! Why there is no program.

use lanewise_program::options::BadOption;
use serde::{Deserialize, Serialize};

use crate::{Diagnostic, diagnostic};

const MAX_LOG_BYTES: usize = 64 << 10;
const MAX_DIAGNOSTICS: usize = 200;

#[derive(Clone, Debug, thiserror::Error, Serialize, Deserialize)]
pub enum Error {
    /// The compiler refused the source. `log` is all that it said.
    #[error("{}", log.trim_end())]
    Rejected { diagnostics: Vec<Diagnostic>, log: String },
    /// A file name, an option or a size that no compiler is given.
    #[error("{0}")]
    Invalid(String),
    /// The compiler is absent and could not be installed. The text says what to do.
    #[error("{0}")]
    Unavailable(String),
    #[error("{0}")]
    Failed(String),
}

impl From<BadOption> for Error {
    fn from(BadOption(reason): BadOption) -> Self {
        Self::Invalid(reason)
    }
}

impl Error {
    pub(crate) fn rejected(mut log: String) -> Self {
        if log.len() > MAX_LOG_BYTES {
            log.truncate(log.floor_char_boundary(MAX_LOG_BYTES));
            log += "\n(the compiler said more)";
        }
        Self::Rejected { diagnostics: diagnostic::parse(&log).take(MAX_DIAGNOSTICS).collect(), log }
    }

    /// For `map_err`: names what was being done when the system refused.
    pub(crate) fn while_trying(what: impl std::fmt::Display) -> impl FnOnce(std::io::Error) -> Self {
        move |error| Self::Failed(format!("cannot {what}: {error}"))
    }
}
