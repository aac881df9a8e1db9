//! Sets the linker flags of the extension module.

fn main() {
    // This lets a plain `cargo build` link it on macOS, where Python's symbols are found at load time.
    pyo3_build_config::add_extension_module_link_args();
    moorline_layout::group_hot_functions();
}
