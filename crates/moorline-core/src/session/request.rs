//! A request of the client, read once into what the guard needs of it.

use std::sync::Arc;

use bytes::Bytes;

use crate::lock::sha256;
use crate::message::{Canonical, Id, Object, as_text, edit, object_text, routing_headers};

const VERSION: &str = "io.modelcontextprotocol/protocolVersion";
const CLIENT_INFO: &str = "io.modelcontextprotocol/clientInfo";
pub(crate) const CAPABILITIES: &str = "io.modelcontextprotocol/clientCapabilities";
const ENVELOPE: [&str; 3] = [VERSION, CLIENT_INFO, CAPABILITIES];

/// Names one request of the client. Its id alone would not, since the client may use that again
/// after a cancellation.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Ticket {
    pub id: Id,
    /// The request's place in the session's sequence.
    pub arrived: u64,
}

#[derive(Clone)]
pub(crate) struct Request {
    pub ticket: Ticket,
    pub method: Method,
    /// The whole message.
    pub bytes: Bytes,
    /// Whether the guard has changed `bytes`.
    pub is_edited: bool,
    /// Whether it brings input that an earlier result asked for.
    pub has_input: bool,
    /// `None` for a request of the handshake era.
    pub envelope: Option<Envelope>,
    /// Whether it only reads, so that sending it twice does no harm.
    pub is_repeatable: bool,
    /// The headers that mirror it, where the transport and the era have them.
    pub headers: Vec<(String, String)>,
    /// The headers that mirror a call's arguments. They are known once its tool is.
    pub param_headers: Vec<(String, String)>,
}

/// What a request asks for, as far as that matters to the guard.
#[derive(Clone)]
pub(crate) enum Method {
    /// With its `params`, for redoing the handshake.
    Initialize(String),
    Discover,
    Ping,
    /// With the cursor, as JSON text.
    ListTools(Option<String>),
    Call(Call),
    ListItems(ItemKind),
    UseItem(ItemUse),
    Listen {
        wants_tools: bool,
    },
    /// `tasks/result`, whose result is that of the call.
    TaskResult(String),
    /// A request whose result describes a task, and may hold the result of its call.
    TaskStatus(String),
    /// A request that changes the server's session until that ends.
    Configure(Setting),
    Other,
}

impl Method {
    /// Reads any request but a call.
    #[cold]
    fn read_other(name: &str, params: &Object<'_>, is_stateless: bool) -> Result<Self, String> {
        let task_id = || params.text("taskId").unwrap_or_default().into_owned();
        let setting = |make: fn(String) -> Setting, key: &str| match params.get(key) {
            Some(value) if !is_stateless => Self::Configure(make(value.to_owned())),
            _ => Self::Other,
        };
        Ok(match name {
            "initialize" => Self::Initialize(params.with("_meta", None)),
            "server/discover" => Self::Discover,
            "ping" => Self::Ping,
            "tools/list" => {
                params.exact_keys(&["cursor", "_meta"])?;
                Self::ListTools(cursor_in(params, "cursor", is_stateless))
            }
            "prompts/list" => Self::ListItems(ItemKind::Prompt),
            "resources/list" => Self::ListItems(ItemKind::Resource),
            "resources/templates/list" => Self::ListItems(ItemKind::Template),
            "skills/list" => Self::ListItems(ItemKind::Skill),
            "prompts/get" => ItemUse::read(params, ItemKind::Prompt, Use::Read)?,
            "resources/read" => ItemUse::read(params, ItemKind::Resource, Use::Read)?,
            "resources/directory/read" => {
                ItemUse::read(params, ItemKind::Resource, Use::ListDirectory)?
            }
            "resources/subscribe" => ItemUse::read(params, ItemKind::Resource, Use::Subscribe)?,
            "skills/get" => ItemUse::read(params, ItemKind::Skill, Use::Describe)?,
            "completion/complete" => ItemUse::completed_in(params)?,
            "subscriptions/listen" => {
                params.exact_keys(&["notifications"])?;
                let wanted = params.object("notifications");
                wanted.exact_keys(&["resourceSubscriptions"])?;
                Self::Listen { wants_tools: wanted.is_true("toolsListChanged") }
            }
            "tasks/result" => Self::TaskResult(task_id()),
            "tasks/get" | "tasks/update" | "tasks/cancel" => Self::TaskStatus(task_id()),
            "resources/unsubscribe" => setting(Setting::Unsubscribe, "uri"),
            "logging/setLevel" => setting(Setting::LogLevel, "level"),
            _ => Self::Other,
        })
    }
}

#[derive(Clone)]
pub(crate) struct Call {
    /// `None` if it is missing or not a string.
    pub name: Option<Arc<str>>,
    /// JSON text.
    pub arguments: Bytes,
    /// Whether the client expects a task in place of a result.
    pub as_task: bool,
}

impl Call {
    /// `params` is a part of `message`.
    fn read(params: &Object<'_>, message: &Bytes, is_stateless: bool) -> Result<Self, String> {
        params.exact_keys(&["name", "arguments", "_meta", "task"])?;
        Ok(Self {
            name: params.text("name").map(Into::into),
            arguments: match params.get("arguments") {
                Some(arguments) => message.slice_ref(arguments.as_bytes()),
                None => Bytes::from_static(b"{}"),
            },
            as_task: !is_stateless && params.get("task").is_some(),
        })
    }
}

/// The listings other than that of tools.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum ItemKind {
    Prompt,
    Resource,
    Template,
    Skill,
}

impl ItemKind {
    pub fn list_method(self) -> &'static str {
        match self {
            Self::Prompt => "prompts/list",
            Self::Resource => "resources/list",
            Self::Template => "resources/templates/list",
            Self::Skill => "skills/list",
        }
    }
}

/// A request about one prompt, resource, template or skill.
#[derive(Clone)]
pub(crate) struct ItemUse {
    pub kind: ItemKind,
    /// Its name or URI. It is `None` if that is missing or not a string.
    pub name: Option<String>,
    pub how: Use,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Use {
    /// `resources/read` and `prompts/get`, which return its content.
    Read,
    /// `skills/get`, which returns what a listing would.
    Describe,
    /// `resources/directory/read`, which returns a listing of resources.
    ListDirectory,
    Subscribe,
    Complete,
}

impl ItemUse {
    fn read(params: &Object<'_>, kind: ItemKind, how: Use) -> Result<Method, String> {
        let key = if kind == ItemKind::Prompt { "name" } else { "uri" };
        params.exact_keys(&[key, "arguments", "_meta"])?;
        Ok(Method::UseItem(Self { kind, name: params.text(key).map(Into::into), how }))
    }

    fn completed_in(params: &Object<'_>) -> Result<Method, String> {
        params.exact_keys(&["ref"])?;
        let reference = params.object("ref");
        reference.exact_keys(&["type"])?;
        let is_prompt = reference.text("type").as_deref() == Some("ref/prompt");
        let kind = if is_prompt { ItemKind::Prompt } else { ItemKind::Template };
        Self::read(&reference, kind, Use::Complete)
    }
}

/// A part of the state of a server's session.
#[derive(Clone)]
pub(crate) enum Setting {
    /// Each has the URI or the level, as JSON text.
    Subscribe(String),
    Unsubscribe(String),
    LogLevel(String),
}

/// What a request of the stateless era says of its client.
#[derive(Clone)]
pub(crate) struct Envelope {
    pub version: Arc<str>,
    meta: Bytes,
}

impl Envelope {
    fn of(params: &Object<'_>, message: &Bytes) -> Option<Self> {
        let meta = params.get("_meta")?;
        let version = Object::of(meta).text(VERSION)?.into();
        Some(Self { version, meta: message.slice_ref(meta.as_bytes()) })
    }

    pub fn capabilities(&self) -> Object<'_> {
        Object::of(as_text(&self.meta)).object(CAPABILITIES)
    }

    /// The `params` of a request that the guard makes on this client's behalf. `cursor` is JSON text.
    pub fn params(envelope: Option<&Self>, cursor: Option<&str>) -> String {
        let meta = envelope
            .map(|it| Object::of(as_text(&it.meta)).filtered(|key| ENVELOPE.contains(&key)));
        let members = [("_meta", meta.as_deref()), ("cursor", cursor)];
        object_text(members.into_iter().filter_map(|(key, value)| Some((key, value?))))
    }
}

/// A cursor as JSON text. In the stateless era `""` is a cursor like any other. Before that era, it
/// is how Go spells that there is none.
pub(crate) fn cursor_in(object: &Object<'_>, key: &str, is_stateless: bool) -> Option<String> {
    object.get(key).filter(|cursor| is_stateless || *cursor != "\"\"").map(str::to_owned)
}

impl Request {
    /// `params` is a part of `bytes`. The error says why the request has two readings.
    pub fn read(
        ticket: Ticket,
        name: &str,
        params: &Object<'_>,
        bytes: &Bytes,
        over_http: bool,
    ) -> Result<Self, String> {
        let envelope = Envelope::of(params, bytes).filter(|_| name != "initialize");
        let method = match name {
            "tools/call" => Method::Call(Call::read(params, bytes, envelope.is_some())?),
            _ => Method::read_other(name, params, envelope.is_some())?,
        };
        params.exact_keys(&["requestState", "inputResponses"])?;
        let is_mirrored = over_http && envelope.is_some();
        Ok(Self {
            ticket,
            method,
            bytes: bytes.clone(),
            is_edited: false,
            has_input: params.has("requestState") || params.has("inputResponses"),
            envelope,
            is_repeatable: name.ends_with("/list") || matches!(name, "ping" | "server/discover"),
            headers: if is_mirrored { routing_headers(name, params) } else { Vec::new() },
            param_headers: Vec::new(),
        })
    }

    pub fn params(&self) -> Object<'_> {
        Object::of(as_text(&self.bytes)).object("params")
    }

    /// What the client says of itself, if it does in this request.
    pub fn client_info(&self) -> Option<Object<'_>> {
        let info = match (&self.method, &self.envelope) {
            (Method::Initialize(params), _) => Object::of(params).get("clientInfo"),
            (_, Some(envelope)) => Object::of(as_text(&envelope.meta)).get(CLIENT_INFO),
            (_, None) => None,
        };
        info.map(Object::of)
    }

    /// Sets or removes the member at `path` in `params`. `value` is JSON text.
    pub fn set_param(&mut self, path: &[&str], value: Option<&str>) {
        self.bytes = edit(as_text(&self.bytes), &[&["params"], path].concat(), value).into();
        self.is_edited = true;
        if !self.headers.is_empty() {
            let method = Object::of(as_text(&self.bytes)).text("method").unwrap_or_default();
            self.headers = routing_headers(&method, &self.params());
        }
    }

    /// A digest of what it asks for, which stays the same in each of its rounds.
    pub fn digest(&self) -> String {
        let method = Object::of(as_text(&self.bytes)).text("method").unwrap_or_default();
        let (name, params) = (self.subject_name(), self.params());
        let arguments = Canonical::new(params.get("arguments").unwrap_or("{}"));
        sha256(format!("{method:?} {name:?} {}", arguments.as_json()).as_bytes())
    }

    /// The tool, prompt or URI that it is about, as the client wrote it.
    pub fn subject_name(&self) -> Option<&str> {
        match &self.method {
            Method::Call(Call { name, .. }) => name.as_deref(),
            Method::UseItem(ItemUse { name, .. }) => name.as_deref(),
            _ => None,
        }
    }

    /// Whether the server may answer it with `input_required`.
    pub fn may_have_rounds(&self) -> bool {
        let is_use = matches!(
            self.method,
            Method::Call(_) | Method::UseItem(ItemUse { how: Use::Read, .. })
        );
        is_use && self.envelope.is_some()
    }
}
