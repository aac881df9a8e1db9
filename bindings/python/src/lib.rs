//! The engine, for the Python package. `_moorline/native.pyi` describes it from the other side.
//!
//! Each session runs on a thread of its own that never touches the interpreter. So it needs no GIL,
//! belongs to no event loop, and is safe while Python shuts down.

mod engine;
mod port;

use pyo3::prelude::*;

#[pymodule]
mod native {
    use std::ffi::OsString;
    use std::path::PathBuf;

    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::{
        engine::{Failure, Origin, start},
        port::Port,
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pyfunction]
    fn main(py: Python<'_>, args: Vec<OsString>, program: PathBuf) -> u8 {
        py.detach(|| moorline_cli::main(args, program))
    }
}
