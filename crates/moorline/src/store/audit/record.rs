//! A line of the log, as it is read.

use std::borrow::Cow;
use std::net::SocketAddr;

use moorline_core::guard::CallOutcome;
use moorline_core::policy::Action;
use serde::Deserialize;
use serde_json::value::RawValue;

/// The format of the records that this release writes.
pub const AUDIT_FORMAT: u64 = 1;

/// How each record begins.
pub(super) const START: &str = r#"{"version":"#;

/// The keys of a record that Moorline itself reads. Those from `session` on are not in the records of
/// release 0.1.0.
#[derive(Deserialize)]
pub struct AuditRecord<'a> {
    /// The record's format.
    pub version: u64,
    /// When the decision was made.
    pub time: jiff::Timestamp,
    /// The policy entry; empty for an origin that was refused without one.
    pub entry: Cow<'a, str>,
    /// The command or URL, without what may be secret.
    pub origin: Option<Cow<'a, str>>,
    /// The address that was dialled.
    pub peer: Option<SocketAddr>,
    /// What was decided on.
    pub event: Cow<'a, str>,
    /// The tool, resource or prompt, if it was about one.
    pub tool: Option<Cow<'a, str>>,
    /// What the guard did.
    pub verdict: Action,
    /// The rule or check that decided.
    pub rule: Cow<'a, str>,
    /// Why.
    pub reason: Cow<'a, str>,
    /// The caller's label.
    pub agent_id: Option<Cow<'a, str>>,
    /// The id that all records of one session share.
    pub session: Option<Cow<'a, str>>,
    /// The account that the guard ran as.
    pub user: Option<Cow<'a, str>>,
    /// The host name of the guard's machine.
    pub machine: Option<Cow<'a, str>>,
    /// The id of the client's request.
    #[serde(borrow)]
    pub request: Option<&'a RawValue>,
    /// How the call ended, in the record of its result.
    pub outcome: Option<CallOutcome>,
    /// How long that call took.
    pub duration_ms: Option<f64>,
    /// What `mode: monitor` kept from happening.
    pub would: Option<Action>,
    /// The call's arguments, if the policy asks for them.
    #[serde(borrow)]
    pub arguments: Option<&'a RawValue>,
}

impl<'a> AuditRecord<'a> {
    /// The record on `line`, and its text. It is `None` if the line is damaged or of a newer format.
    pub fn read(line: &'a str) -> Option<(Self, &'a str)> {
        // A write that a full disk cut short has the next record on its line.
        let later_starts = line.match_indices(START).map(|(start, _)| start);
        for start in std::iter::once(0).chain(later_starts) {
            let text = line.get(start..)?.trim_start_matches('\u{feff}').trim();
            if let Ok(record) = serde_json::from_str::<Self>(text) {
                return (record.version <= AUDIT_FORMAT).then_some((record, text));
            }
        }
        None
    }
}
