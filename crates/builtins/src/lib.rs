//! OpenCL C's builtin functions.

/// One overload of one pure builtin.
#[derive(Clone, Debug)]
pub struct Builtin(());

/// `None` when the name is not that of a pure builtin.
pub fn find(_mangled_name: &str) -> Option<Builtin> {
    None
}

impl Builtin {
    /// Evaluates it for one lane, on the bytes of its PTX parameters.
    pub fn call(&self, _arguments: &[&[u8]], _result: &mut [u8]) {}
}
