//! The engine, for the Python package. `_moorline/native.pyi` describes it from the other side.
//!
//! Sessions run on a thread that never touches the interpreter. So they need no GIL, belong to no
//! event loop, and are safe while Python shuts down.

mod decisions;
mod fork;
mod session;
mod settings;
mod waker;

use pyo3::prelude::*;

#[pymodule]
mod native {
    use std::ffi::OsString;
    use std::path::PathBuf;

    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::{
        decisions::Decisions,
        fork::{after_fork_in_child, after_fork_in_parent, before_fork},
        session::{Session, guard_error},
        settings::Origin,
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pyfunction]
    fn main(py: Python<'_>, args: Vec<OsString>, program: PathBuf) -> u8 {
        py.detach(|| moorline_cli::main(args, program))
    }
}
