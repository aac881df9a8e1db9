//! JSON Schema checks of arguments and structured results.

use serde_json::Value;

use crate::text::excerpt;

/// How a value fails its schema.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Violation {
    /// For the model: enough to correct the call.
    pub detail: String,
    /// For the audit log: nothing from the value.
    pub summary: String,
}

/// A compiled schema.
#[derive(Debug)]
pub struct Schema(jsonschema::Validator);

impl Schema {
    /// Compiles `schema`. Nothing is fetched.
    pub fn compile(schema: &Value) -> Result<Self, String> {
        let options = jsonschema::options().offline().should_validate_formats(false);
        options.build(schema).map(Self).map_err(|error| excerpt(&error.to_string(), 300))
    }

    /// Checks `value`. With `lenient`, null properties and strings that hold JSON may pass too.
    pub fn check(&self, value: &Value, lenient: bool) -> Result<(), Violation> {
        let Err(error) = self.0.validate(value) else { return Ok(()) };
        if lenient {
            let mut repaired = value.clone();
            if let Some(object) = repaired.as_object_mut() {
                object.retain(|_, it| !it.is_null());
            }
            for error in self.0.iter_errors(value) {
                if let Some(slot) = repaired.pointer_mut(error.instance_path().as_str())
                    && let Some(parsed) =
                        slot.as_str().and_then(|text| serde_json::from_str(text).ok())
                {
                    *slot = parsed;
                }
            }
            if self.0.is_valid(&repaired) {
                return Ok(());
            }
        }
        Err(Violation {
            detail: excerpt(&format!("{}: {}", error.instance_path(), error.masked()), 500),
            summary: excerpt(&format!("fails {}", error.schema_path()), 200),
        })
    }
}
