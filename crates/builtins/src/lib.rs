//! OpenCL C's builtin functions.
