//! The policy file as it is written. These types are also the source of the editors' JSON Schema,
//! so their doc comments are what an editor shows.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;

use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::{self, Deserialize, Deserializer, MapAccess};
use serde_saphyr::{Location, Spanned};

use super::raw_transport::Transport;
use super::{Action, Mode, SecretAction, SuspicionAction};

/// The JSON Schema of a policy file.
pub fn json_schema() -> serde_json::Value {
    let settings = SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true);
    settings.into_generator().into_root_schema_for::<File>().to_value()
}

/// A Moorline policy.
#[derive(serde::Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "Moorline policy", extend("required" = ["version"]))]
pub struct File {
    /// The format of this file.
    #[schemars(with = "Option<Scalar>", extend("enum" = ["2.0", 2.0]))]
    pub version: Option<Text>,
    /// What happens to a call that no rule matches. The default is block.
    #[schemars(with = "Option<PlainAction>")]
    pub default_action: Option<Text>,
    /// With monitor, the checks on messages change nothing, and log what they would have done.
    #[schemars(with = "Option<Mode>")]
    pub mode: Option<Text>,
    /// Whether a tool named moorline_notice tells the model that something is held back.
    pub announce: Option<bool>,
    /// What the audit log records.
    pub audit: Option<Audit>,
    /// The servers, by the names that you give them.
    #[schemars(with = "Option<BTreeMap<String, Option<Server>>>")]
    pub servers: Option<Pairs<Option<Server>>>,
}

#[derive(serde::Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Audit {
    /// Whether it has the arguments of each call, with secrets masked.
    pub arguments: Option<bool>,
}

#[derive(serde::Deserialize, JsonSchema, Default)]
#[serde(deny_unknown_fields)]
pub struct Server {
    /// A note for readers.
    #[serde(rename = "description")]
    pub _description: Option<String>,
    /// The versions that the server may report, such as ">=1.2.0, <2.0.0".
    #[schemars(with = "Option<Scalar>")]
    pub version: Option<Text>,
    /// The name that the server must report.
    pub server_name: Option<Text>,
    /// What happens to a definition that looks poisoned. The default is block.
    #[schemars(with = "Option<PlainAction>")]
    pub on_poisoning: Option<Text>,
    /// What happens to text that the trained model finds suspicious. The default is trim, or
    /// on_poisoning where that is warn or allow.
    #[schemars(with = "Option<SuspicionAction>")]
    pub on_suspicion: Option<Text>,
    /// What happens to arguments or a result that break their schema. The default is block.
    #[schemars(with = "Option<PlainAction>")]
    pub on_schema_violation: Option<Text>,
    /// What happens to a tool that appears later and that no rule names. The default is block.
    #[schemars(with = "Option<PlainAction>")]
    pub on_new_tool: Option<Text>,
    /// What happens to arguments or a result that hold a credential. The default is allow.
    #[schemars(with = "Option<SecretAction>")]
    pub on_secret: Option<Text>,
    /// What happens when the server asks the client's model for a completion. The default is allow.
    #[schemars(with = "Option<Action>")]
    pub sampling: Option<Text>,
    /// What happens when the server asks the user for input. The default is allow.
    #[schemars(with = "Option<PlainAction>")]
    pub elicitation: Option<Text>,
    /// The folders that the server is told to work in, in place of the host's. They are relative to this file.
    pub roots: Option<Vec<String>>,
    /// This entry's mode, in place of the policy's.
    #[schemars(with = "Option<Mode>")]
    pub mode: Option<Text>,
    /// How the server is reached.
    pub transport: Option<At<Transport>>,
    /// Tool rules. The first match wins.
    pub tools: Option<Vec<RawRule>>,
    /// Rules for resources, by `uri`. Without this key, every resource passes.
    pub resources: Option<Vec<ItemRule>>,
    /// Rules for prompts, by `name`. With this key, prompts are pinned; without it, they all pass.
    pub prompts: Option<Vec<ItemRule>>,
    /// Rules for skills, by `uri` or `name`. With this key, skills are pinned; without it, they all pass.
    pub skills: Option<Vec<ItemRule>>,
}

#[derive(serde::Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RawRule {
    /// A tool's name. `*` matches any text, and case is ignored.
    #[schemars(with = "Scalar")]
    pub name: Text,
    /// What happens to a call that matches.
    #[schemars(with = "Action")]
    pub action: Text,
    /// A CEL expression over `args` and `tool` that must be true for the rule to match.
    pub condition: Option<Text>,
    /// How many calls the rule lets through in a session, such as 10/minute.
    pub limit: Option<Text>,
    /// Shown to the model and written to the audit log.
    pub reason: Option<String>,
}

#[derive(serde::Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ItemRule {
    /// The URI of a resource or skill. `*` matches any text.
    pub uri: Option<Text>,
    /// The name of a prompt or skill. `*` matches any text, and case is ignored.
    #[schemars(with = "Option<Scalar>")]
    pub name: Option<Text>,
    /// What happens to a request that matches.
    #[schemars(with = "Action")]
    pub action: Text,
    /// How many requests the rule lets through in a session, such as 10/minute.
    pub limit: Option<Text>,
    /// Shown in the refusal and written to the audit log.
    pub reason: Option<String>,
}

/// In the schema, an action for something that nobody can be asked about.
struct PlainAction;

impl JsonSchema for PlainAction {
    fn schema_name() -> Cow<'static, str> {
        "PlainAction".into()
    }
    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        schemars::json_schema!({"type": "string", "enum": ["allow", "warn", "block"]})
    }
}

/// A value with its place in the file.
pub struct At<T> {
    pub value: T,
    pub place: Location,
}

pub type Text = At<String>;

impl<'de, T: Deserialize<'de>> Deserialize<'de> for At<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Spanned::deserialize(deserializer)
            .map(|spanned| Self { value: spanned.value, place: spanned.defined })
    }
}

impl<T: JsonSchema> JsonSchema for At<T> {
    fn schema_name() -> Cow<'static, str> {
        T::schema_name()
    }
    fn schema_id() -> Cow<'static, str> {
        format!("At<{}>", T::schema_id()).into()
    }
    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        T::json_schema(generator)
    }
}

/// In the schema, a value that is read as text even where YAML would see a number.
pub struct Scalar;

impl JsonSchema for Scalar {
    fn schema_name() -> Cow<'static, str> {
        "Scalar".into()
    }
    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        schemars::json_schema!({"type": ["string", "number", "boolean"]})
    }
}

/// A mapping in the file's order, with the place of each key.
pub struct Pairs<T>(pub Vec<(Text, T)>);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Pairs<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Visitor<T>(Vec<(Text, T)>);
        impl<'de, T: Deserialize<'de>> de::Visitor<'de> for Visitor<T> {
            type Value = Pairs<T>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a mapping")
            }
            fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Pairs<T>, A::Error> {
                while let Some(pair) = map.next_entry()? {
                    self.0.push(pair);
                }
                Ok(Pairs(self.0))
            }
        }
        deserializer.deserialize_map(Visitor(Vec::new()))
    }
}
