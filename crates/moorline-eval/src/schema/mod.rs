//! JSON Schema checks of arguments and structured results.

mod compiled;
mod declared;
mod findings;
mod graph;
mod keywords;
mod metered;
mod mistakes;
mod normalise;
mod prices;
mod references;
mod repairs;
mod violation;
mod wording;

use std::sync::atomic::{AtomicUsize, Ordering};

use compiled::Compiled;
pub(crate) use declared::{Declared, Level};
pub use violation::Violation;

/// A compiled schema can take a hundred times the size of its text, and a server may list
/// thousands. Beyond this many bytes in the process, a schema is compiled again for each check.
const MAX_KEPT_BYTES: usize = 96 << 20;

static KEPT_BYTES: AtomicUsize = AtomicUsize::new(0);

/// A schema that is known to compile.
#[derive(Debug)]
pub struct Schema(Stored);

#[derive(Debug)]
enum Stored {
    Compiled(Box<Compiled>),
    Text(String),
}

impl Schema {
    /// Compiles the schema in the JSON text. Nothing is fetched. The error says why it cannot be used.
    pub fn compile(json: &str) -> Result<Self, String> {
        let compiled = Compiled::new(json)?;
        let with_this = |kept| Some(kept + compiled.memory).filter(|sum| *sum <= MAX_KEPT_BYTES);
        match KEPT_BYTES.fetch_update(Ordering::Relaxed, Ordering::Relaxed, with_this) {
            Ok(_) => Ok(Self(Stored::Compiled(Box::new(compiled)))),
            Err(_) => Ok(Self(Stored::Text(json.to_owned()))),
        }
    }

    /// Checks the value in the JSON text. With `lenient`, null for an optional property passes, and
    /// so does a string that parses to a valid value.
    pub fn check(&self, json: &str, lenient: bool) -> Result<(), Violation> {
        match &self.0 {
            Stored::Compiled(compiled) => compiled.check(json, lenient),
            Stored::Text(schema) => {
                Compiled::new(schema).map_err(|why| Violation::saying(&why))?.check(json, lenient)
            }
        }
    }
}

impl Drop for Schema {
    fn drop(&mut self) {
        if let Stored::Compiled(compiled) = &self.0 {
            KEPT_BYTES.fetch_sub(compiled.memory, Ordering::Relaxed);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_schema_beyond_the_memory_limit_is_still_checked() {
        let patterns = (0..100).map(|count| format!(r#"{{"pattern":"^(?!a{{{count}}}b)"}}"#));
        let json = format!(r#"{{"allOf":[{}]}}"#, Vec::from_iter(patterns).join(","));
        let schemas = [(); 2].map(|()| Schema::compile(&json).unwrap());
        assert!(matches!(schemas, [Schema(Stored::Compiled(_)), Schema(Stored::Text(_))]));
        for schema in &schemas {
            assert_eq!(schema.check(r#""aac""#, false), Ok(()));
            assert!(schema.check(r#""aab""#, false).is_err());
        }
        drop(schemas);
        assert!(matches!(Schema::compile(&json), Ok(Schema(Stored::Compiled(_)))));
    }
}
