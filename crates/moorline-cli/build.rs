//! Sets the linker flags of the command.

use std::env;

const STACK_SIZE: usize = 8 << 20;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    moorline_layout::group_hot_functions();
    if env::var_os("CARGO_CFG_WINDOWS").is_some() {
        enlarge_stack();
    }
}

/// Gives the main thread as much stack on Windows as it has elsewhere. The limits on nesting are made
/// for that. Microsoft's linker would reserve 1 MiB, and MinGW's 2 MiB.
fn enlarge_stack() {
    if env::var("CARGO_CFG_TARGET_ENV").is_ok_and(|toolchain| toolchain == "msvc") {
        println!("cargo::rustc-link-arg-bins=/STACK:{STACK_SIZE}");
    } else {
        println!("cargo::rustc-link-arg-bins=-Wl,--stack,{STACK_SIZE}");
    }
}
