//! Why a question has no answer. A value that cannot be read is not an error: its cell says why.

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The question makes no sense for this launch. The text is for the kernel's author.
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    NotFound(String),
    /// The recorder's own error, passed through untouched.
    #[error("{0}")]
    Recorder(Box<dyn std::error::Error + Send + Sync>),
}
