//! A script of messages and faults, played against the guard with its invariants as the oracle.
#![no_main]

#[path = "../../crates/moorline-core/tests/properties/oracle.rs"]
mod oracle;
#[path = "../../crates/moorline-core/tests/guard/rig.rs"]
mod rig;
#[path = "../../crates/moorline-core/tests/properties/script.rs"]
mod script;
#[expect(dead_code, reason = "only its disk is needed here")]
#[path = "../../crates/moorline-core/tests/guard/surroundings.rs"]
mod surroundings;

libfuzzer_sys::fuzz_target!(|script: &[u8]| script::play(script));
