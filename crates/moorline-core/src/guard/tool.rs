//! One tool as a server defines it, with what can be worked out from the definition alone.

use std::sync::OnceLock;

use moorline_eval::Schema;
use serde_json::Value;

use super::MAX_DEFINITION;
use super::catalog::too_large;
use crate::message::{Canonical, Object, ParamHeaders};
use crate::poison::{self, Finding};
use crate::policy::{Action, Verdict};

const KEYS: &[&str] =
    &["name", "title", "description", "inputSchema", "outputSchema", "annotations", "_meta"];

pub struct Tool {
    pub name: String,
    /// What is pinned.
    pub definition: Canonical,
    /// The refusal of a definition that is too large, or has more than one reading.
    pub flaw: Option<Verdict>,
    findings: OnceLock<Vec<Finding>>,
    headers: OnceLock<Result<ParamHeaders, String>>,
    schemas: [OnceLock<Option<Schema>>; 2],
}

#[derive(Clone, Copy)]
pub enum Side {
    Input,
    Output,
}

impl Tool {
    /// `None` for something that is not an object with a name.
    pub fn parse(json: &str) -> Option<Self> {
        let object = Object::parse(json).ok()?;
        let ambiguous =
            |why| Verdict::new(Action::Block, "one_reading", format!("in its definition, {why}"));
        let (json, flaw) = if json.len() > MAX_DEFINITION {
            ("{}", Some(too_large()))
        } else {
            (json, object.exact_keys(KEYS).err().map(ambiguous))
        };
        let Ok(Canonical::Object(mut members)) = Canonical::parse(json) else { return None };
        // `_meta` may change freely, unless the screen flags it: then an approval must cover it.
        if members.get("_meta").is_some_and(|meta| poison::screen(&meta.to_value()).is_empty()) {
            members.remove("_meta");
        }
        Some(Self {
            name: object.text("name")?.into_owned(),
            definition: Canonical::Object(members),
            flaw,
            findings: OnceLock::new(),
            headers: OnceLock::new(),
            schemas: Default::default(),
        })
    }

    pub fn findings(&self) -> &[Finding] {
        self.findings.get_or_init(|| poison::screen(&self.definition.to_value()))
    }

    pub fn headers(&self) -> &Result<ParamHeaders, String> {
        self.headers
            .get_or_init(|| ParamHeaders::of(&self.member("inputSchema").unwrap_or_default()))
    }

    /// The compiled schema. The first call for one that does not compile passes the cause to `warn`.
    pub fn schema(&self, side: Side, warn: impl FnOnce(String)) -> Option<&Schema> {
        let [input, output] = &self.schemas;
        let (cell, key) = match side {
            Side::Input => (input, "inputSchema"),
            Side::Output => (output, "outputSchema"),
        };
        let unchecked =
            |why| warn(format!("its {key} does not compile, so it is not checked: {why}"));
        cell.get_or_init(|| Schema::compile(&self.member(key)?.to_string()).map_err(unchecked).ok())
            .as_ref()
    }

    fn member(&self, key: &str) -> Option<Value> {
        self.definition.get(key).map(Canonical::to_value).filter(|value| !value.is_null())
    }
}
