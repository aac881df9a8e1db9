//! A script of messages and faults, played against the guard with its invariants as the oracle.
#![no_main]

#[path = "../../crates/moorline-core/tests/properties/oracle.rs"]
mod oracle;
#[path = "../../crates/moorline-core/tests/guard/rig.rs"]
mod rig;
#[path = "../../crates/moorline-core/tests/properties/script.rs"]
mod script;

libfuzzer_sys::fuzz_target!(|script: &[u8]| script::play(script));
