//! One tool as a server defines it, with what can be worked out from the definition alone.

use std::sync::OnceLock;

use bytes::Bytes;
use moorline_eval::Schema;

use crate::lock::Subject;
use crate::message::{Canonical, Fault, Object, ParamHeaders, as_text, fold_case, scan, to_value};
use crate::poison::{self, Budget, Finding, Siblings};
use crate::secret::Secrets;
use crate::settings::{MAX_DEFINITION, MAX_DEFINITION_DEPTH};
use crate::trim::Cut;

/// The members that the guard acts on. Any other is only pinned and screened, under whatever key.
const KEYS: &[&str] = &["name", "inputSchema", "outputSchema", "annotations", "_meta"];

/// Whether `json` is over a limit on one definition, and so is neither pinned nor screened.
pub(crate) fn is_too_large(json: &str) -> bool {
    json.len() > MAX_DEFINITION
        || matches!(scan(json, MAX_DEFINITION_DEPTH), Err(Fault::TooDeep(_)))
}

/// A text that a model reads whether or not it is used, in the form in which it is pinned and screened.
pub(crate) struct Definition {
    pub subject: Subject,
    /// It has a placeholder for each secret of the entry.
    pub value: Canonical,
    findings: OnceLock<Vec<Finding>>,
    cuts: OnceLock<Vec<Cut>>,
}

impl Definition {
    pub fn new(subject: Subject, json: &str, secrets: &Secrets) -> Self {
        let value = Canonical::with_strings(json, |text| secrets.redact(text));
        Self { subject, value, findings: OnceLock::new(), cuts: OnceLock::new() }
    }

    pub fn has_meta(&self) -> bool {
        Object::of(self.value.as_json()).has("_meta")
    }

    /// What the screen's rules find.
    pub fn findings(&self) -> &[Finding] {
        self.findings.get_or_init(|| self.subject.screen(&self.value.to_value()))
    }

    /// Where the screen's model finds it suspicious.
    pub fn cuts(&self, siblings: &Siblings, budget: &mut Budget) -> &[Cut] {
        self.cuts.get_or_init(|| Cut::find_all(&self.value.to_value(), siblings, budget))
    }
}

pub(crate) struct Tool {
    pub name: String,
    /// The definition as the server sent it.
    json: Bytes,
    pub definition: Definition,
    pub defect: Option<Defect>,
    /// Whether `_meta` has members that are not pinned.
    pub has_free_meta: bool,
    headers: OnceLock<Result<ParamHeaders, String>>,
    input_schema: SchemaSlot,
    output_schema: SchemaSlot,
}

/// Why a definition cannot be checked.
pub(crate) enum Defect {
    TooLarge,
    /// It has two readings, for this reason.
    Ambiguous(String),
}

#[derive(Clone, Copy)]
pub(crate) enum Side {
    Input,
    Output,
}

impl Side {
    pub fn key(self) -> &'static str {
        match self {
            Self::Input => "inputSchema",
            Self::Output => "outputSchema",
        }
    }
}

struct SchemaSlot {
    source: Option<Bytes>,
    /// It holds `None` for a schema that is missing or does not compile.
    compiled: OnceLock<Option<Schema>>,
}

/// Whether hosts act on this member of a tool's `_meta`, for example to show the tool to the model
/// or to load a page for it.
pub(crate) fn is_pinned_meta(key: &str) -> bool {
    let key = fold_case(key);
    key == "ui" || ["ui/", "anthropic/", "openai/"].iter().any(|prefix| key.starts_with(prefix))
}

impl Tool {
    /// `None` for something that is not an object with a name.
    pub fn parse(json: &str, secrets: &Secrets) -> Option<Self> {
        // A copy, so that a pending call or a task does not keep a whole listing alive.
        let json = Bytes::copy_from_slice(json.as_bytes());
        let object = Object::of(as_text(&json));
        let name = object.text("name")?.into_owned();
        let (pinned, has_free_meta, defect) = if is_too_large(as_text(&json)) {
            ("{}".to_owned(), false, Some(Defect::TooLarge))
        } else {
            let (meta, has_free_meta) = pinned_meta(&object);
            let defect = object.exact_keys(KEYS).err().map(Defect::Ambiguous);
            (object.with("_meta", meta.as_deref()), has_free_meta, defect)
        };
        let slot = |side: Side| SchemaSlot {
            source: object.get(side.key()).map(|schema| json.slice_ref(schema.as_bytes())),
            compiled: OnceLock::new(),
        };
        let subject = Subject::Tool(secrets.redact(&name).into_owned());
        Some(Self {
            definition: Definition::new(subject, &pinned, secrets),
            input_schema: slot(Side::Input),
            output_schema: slot(Side::Output),
            name,
            json: json.clone(),
            defect,
            has_free_meta,
            headers: OnceLock::new(),
        })
    }

    /// What stands for a tool that the server does not list, when a call to it goes all the same.
    #[cold]
    pub fn unlisted(name: &str, secrets: &Secrets) -> Self {
        let subject = Subject::Tool(secrets.redact(name).into_owned());
        let no_schema = || SchemaSlot { source: None, compiled: OnceLock::new() };
        Self {
            name: name.to_owned(),
            json: Bytes::new(),
            definition: Definition::new(subject, "{}", secrets),
            defect: None,
            has_free_meta: false,
            headers: OnceLock::new(),
            input_schema: no_schema(),
            output_schema: no_schema(),
        }
    }

    /// The definition as the server sent it.
    pub fn json(&self) -> &str {
        as_text(&self.json)
    }

    pub fn size(&self) -> usize {
        self.json.len()
    }

    pub fn headers(&self) -> &Result<ParamHeaders, String> {
        self.headers.get_or_init(|| match self.schema_source(Side::Input) {
            Some(schema) => ParamHeaders::of(&to_value(schema)),
            None => Ok(ParamHeaders::default()),
        })
    }

    fn slot(&self, side: Side) -> &SchemaSlot {
        match side {
            Side::Input => &self.input_schema,
            Side::Output => &self.output_schema,
        }
    }

    /// The text of a schema, if the tool has it.
    pub fn schema_source(&self, side: Side) -> Option<&str> {
        self.slot(side).source.as_deref().map(as_text)
    }

    /// The size of a schema, or `None` if the tool lacks it.
    pub fn schema_size(&self, side: Side) -> Option<usize> {
        self.slot(side).source.as_ref().map(Bytes::len)
    }

    /// The compiled schema. For one that does not compile, the first call gives the cause, and later
    /// ones give no schema.
    pub fn schema(&self, side: Side) -> Result<Option<&Schema>, String> {
        let mut problem = None;
        let compile = || {
            let compiled = Schema::compile(self.schema_source(side)?);
            compiled.map_err(|why| problem = Some(why)).ok()
        };
        let schema = self.slot(side).compiled.get_or_init(compile);
        problem.map_or(Ok(schema.as_ref()), Err)
    }
}

/// The part of a tool's `_meta` that is pinned, and whether there is more.
///
/// Members that no host acts on may change freely, unless the rules flag them: then an approval must
/// cover them too.
fn pinned_meta(tool: &Object<'_>) -> (Option<String>, bool) {
    let Some(json) = tool.get("_meta") else { return (None, false) };
    if !poison::screen(&to_value(json)).is_empty() {
        return (Some(json.to_owned()), false);
    }
    let meta = Object::of(json);
    let pinned = meta.filtered(is_pinned_meta);
    let has_more = !json.starts_with('{') || meta.members().any(|(key, _)| !is_pinned_meta(key));
    (Some(pinned).filter(|pinned| pinned != "{}"), has_more)
}
