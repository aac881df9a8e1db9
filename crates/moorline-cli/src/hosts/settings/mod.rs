//! Reading the settings of hosts, as each host would.

mod entry;
pub mod env_file;
mod file;
pub mod launch;
pub mod layers;
mod list_rules;
pub mod lists;
pub mod places;
mod spelling;
mod tables;
pub mod variables;
pub mod wrapped;

pub use entry::{Server, text};
pub use file::Settings;
