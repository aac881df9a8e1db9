//! The lists that a server may offer beside its tools.

use moorline_core::lock::Subject;

/// How one list is declared, asked for and read.
#[derive(Clone, Copy)]
pub struct Listing {
    pub(super) method: &'static str,
    /// The path of the capability that declares it.
    pub(super) capability: &'static [&'static str],
    /// The member of the result that holds the items, and the member of an item that names it.
    pub(super) keys: (&'static str, &'static str),
    pub(super) subject: fn(String) -> Subject,
}

impl Listing {
    pub const ALL: [Self; 4] = [
        Self {
            method: "prompts/list",
            capability: &["prompts"],
            keys: ("prompts", "name"),
            subject: Subject::Prompt,
        },
        Self {
            method: "skills/list",
            capability: &["extensions", "io.modelcontextprotocol/skills"],
            keys: ("skills", "uri"),
            subject: Subject::Skill,
        },
        Self {
            method: "resources/list",
            capability: &["resources"],
            keys: ("resources", "uri"),
            subject: Subject::Resource,
        },
        Self {
            method: "resources/templates/list",
            capability: &["resources"],
            keys: ("resourceTemplates", "uriTemplate"),
            subject: Subject::Template,
        },
    ];

    /// Whether `subject` is of the kind that this lists.
    pub fn holds(self, subject: &Subject) -> bool {
        (self.subject)(String::new()).kind() == subject.kind()
    }
}
