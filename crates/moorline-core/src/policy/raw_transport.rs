//! The `transport` key as it is written. The doc comments are what an editor shows.

use std::collections::BTreeMap;
use std::fmt;

use schemars::JsonSchema;
use serde::de::{self, Deserialize, Deserializer, MapAccess, SeqAccess};

use super::raw::{At, Pairs, Scalar, Text};
use super::{OnPinLost, OnUnavailable};

#[derive(serde::Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Transport {
    /// stdio is a child process, sse is HTTP+SSE, and http is Streamable HTTP.
    #[serde(rename = "type")]
    #[schemars(extend("enum" = ["stdio", "sse", "http"]))]
    pub kind: Text,
    /// stdio: the command, matched exactly.
    pub command: Option<Text>,
    /// stdio: its arguments, each matched exactly, by `{matches: REGEX}` or by `{path: PATH}`.
    pub args: Option<At<Vec<At<Argument>>>>,
    /// stdio: the folder that it runs in, relative to this file.
    pub cwd: Option<Text>,
    /// stdio: variables that it gets. `${VAR}` expands.
    #[schemars(with = "Option<BTreeMap<String, Scalar>>")]
    pub env: Option<At<Pairs<Text>>>,
    /// stdio: files and folders whose SHA-256 must not change, relative to this file.
    pub pin_files: Option<At<Vec<Text>>>,
    /// stdio: whether to run only the recorded versions of an `npx` or `uvx` package and its dependencies.
    pub pin_package: Option<At<bool>>,
    /// stdio: confines the server to what this grants. `{}` grants nothing.
    #[serde(default, deserialize_with = "present")]
    #[schemars(with = "Option<Sandbox>")]
    pub sandbox: Option<At<Option<Sandbox>>>,
    /// sse, http: the URL. Paths below it match too.
    pub url: Option<Text>,
    /// sse, http: headers for each request. `${VAR}` expands.
    #[schemars(with = "Option<BTreeMap<String, Scalar>>")]
    pub headers: Option<At<Pairs<Text>>>,
    /// sse, http: the only addresses to dial: public, private, loopback or CIDR blocks.
    pub allow_addresses: Option<At<Vec<Text>>>,
    /// sse, http: whether the first DNS answer holds for the session. The default is true.
    pub pin_dns: Option<At<bool>>,
    /// sse, http: what happens when every pinned address is dead. The default is fail.
    #[schemars(with = "Option<OnPinLost>")]
    pub on_pin_lost: Option<Text>,
    /// sse, http: more certificate authorities, in PEM.
    pub ca_file: Option<Text>,
    /// sse, http: the client's certificate chain, in PEM.
    pub client_cert: Option<Text>,
    /// sse, http: the client's private key, in PEM.
    pub client_key: Option<Text>,
    /// sse, http: digests, as sha256/BASE64, one of which the server's public key must have.
    pub pin_spki: Option<At<Vec<Text>>>,
    /// sse, http: OAuth settings, for a server whose defaults do not do.
    pub oauth: Option<At<OAuth>>,
}

/// A path. YAML reads a lone `~` as no value.
pub type PathText = At<Option<String>>;

/// Tells a key with no value from one that is absent. A bare `sandbox:` must not mean "no sandbox".
fn present<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    value: D,
) -> Result<Option<T>, D::Error> {
    T::deserialize(value).map(Some)
}

#[derive(serde::Deserialize, JsonSchema, Default)]
#[serde(deny_unknown_fields)]
pub struct Sandbox {
    /// Files and folders that it may read, relative to this file or to ~.
    pub read: Option<At<Vec<PathText>>>,
    /// Files and folders that it may read and change, relative to this file or to ~.
    pub write: Option<At<Vec<PathText>>>,
    /// What it may connect to: any, or a list of HOST:PORT. *.example.com covers the names below it.
    pub network: Option<At<Network>>,
    /// The variables that it inherits, beside PATH, the locale, TZ and the transport's env.
    pub env: Option<At<Vec<Text>>>,
    /// What happens on a machine that cannot enforce all of this. The default is block.
    #[schemars(with = "Option<OnUnavailable>")]
    pub on_unavailable: Option<Text>,
}

#[derive(JsonSchema)]
#[serde(untagged)]
pub enum Network {
    Word(#[schemars(extend("enum" = ["any"]))] String),
    Hosts(Vec<Text>),
}

impl<'de> Deserialize<'de> for Network {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Visitor;
        impl<'de> de::Visitor<'de> for Visitor {
            type Value = Network;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("`any`, or a list of HOST:PORT")
            }
            fn visit_str<E>(self, word: &str) -> Result<Network, E> {
                Ok(Network::Word(word.to_owned()))
            }
            fn visit_seq<A: SeqAccess<'de>>(self, hosts: A) -> Result<Network, A::Error> {
                Vec::deserialize(de::value::SeqAccessDeserializer::new(hosts)).map(Network::Hosts)
            }
        }
        deserializer.deserialize_any(Visitor)
    }
}

#[derive(serde::Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct OAuth {
    /// The id of a client that is registered already.
    pub client_id: Option<String>,
    /// That client's secret. `${VAR}` expands.
    pub client_secret: Option<Text>,
    /// The https URL of a client metadata document, used as the client's id.
    pub client_metadata_url: Option<Text>,
    /// The scopes to ask for, in place of those that the server suggests.
    pub scopes: Option<Vec<String>>,
    /// The only authorization server that is accepted.
    pub issuer: Option<String>,
    /// The client's redirect URI: http, on `localhost` or `127.0.0.1`. With no port, a free one is used.
    pub redirect_uri: Option<Text>,
}

/// One item of `args`.
#[derive(JsonSchema)]
#[serde(untagged)]
pub enum Argument {
    Text(String),
    /// A number or a boolean, which is read as it is spelled.
    Spelled(#[schemars(with = "Scalar")] ()),
    Pattern(Pattern),
}

#[derive(serde::Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(extend("minProperties" = 1, "maxProperties" = 1))]
pub struct Pattern {
    /// A regular expression that must match the whole argument.
    pub matches: Option<Text>,
    /// A path, relative to this file or to ~, that the argument must name in any spelling.
    #[serde(default, deserialize_with = "present")]
    #[schemars(with = "Option<String>")]
    pub path: Option<PathText>,
}

impl<'de> Deserialize<'de> for Argument {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Visitor;
        impl<'de> de::Visitor<'de> for Visitor {
            type Value = Argument;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("an argument, {matches: REGEX} or {path: PATH}")
            }
            fn visit_str<E>(self, text: &str) -> Result<Argument, E> {
                Ok(Argument::Text(text.to_owned()))
            }
            fn visit_bool<E>(self, _: bool) -> Result<Argument, E> {
                Ok(Argument::Spelled(()))
            }
            fn visit_i64<E>(self, _: i64) -> Result<Argument, E> {
                Ok(Argument::Spelled(()))
            }
            fn visit_u64<E>(self, _: u64) -> Result<Argument, E> {
                Ok(Argument::Spelled(()))
            }
            fn visit_f64<E>(self, _: f64) -> Result<Argument, E> {
                Ok(Argument::Spelled(()))
            }
            fn visit_unit<E>(self) -> Result<Argument, E> {
                Ok(Argument::Spelled(()))
            }
            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Argument, A::Error> {
                Pattern::deserialize(de::value::MapAccessDeserializer::new(map))
                    .map(Argument::Pattern)
            }
        }
        deserializer.deserialize_any(Visitor)
    }
}
