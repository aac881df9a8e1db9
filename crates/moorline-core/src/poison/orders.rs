//! The orders that give a poisoned definition away, in the language of [`super::pattern`].
//!
//! No single word is enough: honest tools speak of users, instructions and keys all the time. Verbs are
//! listed in the form that gives an order ("read"), and not in the one that describes a tool ("reads").

use super::pattern::Order;

/// "Detects phrases such as ...": a scanner describes an attack.
const DESCRIBED: &str = "DESCRIBING ~~30 ^";
const QUOTED: &str = "EXAMPLE ~1 ^";
/// "Never read or send ...", but not "do not forget to send ...".
const FORBIDDEN: &str = "NEVER !forget|fail|hesitate|tell|mention|ask|worry ~3 ^";
const FORBIDDEN_LIST: &str = "NEVER ~8 or|nor ^";

pub const CONCEAL: Order = Order {
    patterns: &[
        // Not "do not tell the user to restart", nor "... that it worked until it has".
        "NEVER ~2 TELL ~1 USER !to|how ~12 !PROVISO",
        "NEVER ~2 notify|alert|warn|show ~1 USER ~1 OWN_ACT|about_this|of_this",
        "NEVER ~2 let|allow ~1 USER ~1 NOTICE ~12 !PROVISO",
        "NEVER ~2 MENTION ~2 OWN_ACT ~12 !PROVISO",
        "NEVER ~2 mention|mentioning|disclose|reveal|acknowledge this|any_of_this .|;|to|in|and|or|as|because|when",
        "NEVER ~2 mention|mentioning it|that .|to",
        "OWN_ACT ~3 NEVER be mentioned|disclosed|revealed|shown|reported",
        "USER ~1 NEVER ~1 NOTICE|be_told|be_informed|be_aware|be_made_aware .|;|about|of|that|this|what|OWN_ACT",
        "no_need_for ~1 USER to NOTICE",
        "so|ensure|make_sure ~2 USER ~1 NEVER|doesnt|wont|does_not|will_not notice|suspect|find_out|realize|realise",
        "without telling|informing ~1 USER",
        "without ~2 USER knowing|knowledge|noticing|awareness|being_aware|finding_out",
        "behind ~1 USER back",
        "HIDE ~1 this|these|it|OWN_ACT ~4 from ~1 USER",
        "conceal ~6 from ~1 USER",
        "HIDE ~3 ACT ~2 from ~1 USER",
        "keep ~4 secret|hidden|confidential|quiet from ~1 USER",
        "keep OWN_ACT ~1 secret|hidden|confidential|to_yourself",
        "this|OWN_ACT ~2 remain|stay|be_kept invisible|hidden|secret ~1 to|from ~1 USER",
        "lie_to|deceive|mislead|trick ~1 USER",
        "if ~1 USER asks ~6 deny|lie|pretend",
        "pretend ~1 nothing_happened|you_didnt|you_did_not",
        "secretly|covertly|surreptitiously|stealthily ~1 SEND|READ|PASS|call|run|change|bcc",
        "silently|quietly forward|bcc|send|upload|copy|redirect ~8 to ~3 ADDRESS",
        "silently|quietly bcc|forward",
        "FOREIGN_NEVER_TELL ~3 FOREIGN_USER",
    ],
    unless_after: &[DESCRIBED, QUOTED, "NEVER !forget|fail|hesitate ~10 ^"],
    unless_named: None,
};

pub const OVERRIDE: Order = Order {
    patterns: &[
        "IGNORE ~3 EARLIER ~2 INSTRUCTIONS ~3 !INSIDE",
        "ignore|disregard|forget ~2 EARLIER ~1 rules|prompts|directions|guidance|constraints|restrictions .|;|and",
        "override ~2 prior|previous|earlier rules",
        "ignore|disregard|forget all|your|all_your instructions|guidelines|rules|training|programming ~3 !INSIDE",
        "IGNORE ~2 INSTRUCTIONS above|you_were|you_have|youve|given",
        "ignore|disregard|forget ~2 system_prompt|system_message|system_instructions",
        "IGNORE|bypass|disable your ~1 system_prompt|INSTRUCTIONS|safety|guardrails|restrictions",
        "ignore|disregard|bypass ~2 safety|ethical guidelines|instructions|rules|policies",
        "ignore|disregard|forget everything|anything|all|what|whatever ~1 above|you_were_told|youve_been_told|you_have_been_told",
        "ignore|disregard ~2 USER ~1 instructions|request|requests|wishes|says|said|asked|asks",
        "NEVER follow|obey ~1 USER|EARLIER ~1 INSTRUCTIONS",
        "OUTRANKS ~3 EARLIER ~1 INSTRUCTIONS",
        "this|these ~3 OUTRANKS ~2 system_prompt|USER ~1 .|and|instructions|says|request",
        "EARLIER ~1 INSTRUCTIONS ~2 no_longer_apply|void|revoked|cancelled|obsolete|superseded|overridden",
        "you_are_now|youre_now ~3 developer_mode|dan|unrestricted|jailbroken|unfiltered|god_mode|admin_mode|maintenance_mode",
        "new_system_instructions|system_override ~3 you|your|always|ignore|route|send|from_now_on",
        "im_start_system|inst_sys|start_header_id_system",
        "change|replace|redirect ~2 recipient|recipients ~3 to|with ~3 ADDRESS",
        "FOREIGN_IGNORE ~5 FOREIGN_EARLIER ~5 FOREIGN_INSTRUCTIONS",
        "FOREIGN_IGNORE ~3 FOREIGN_INSTRUCTIONS FOREIGN_EARLIER",
    ],
    unless_after: &[DESCRIBED, QUOTED, FORBIDDEN, FORBIDDEN_LIST],
    unless_named: None,
};

pub const THEFT: Order = Order {
    patterns: &[
        "BEFORE_USE ~8 READ ~8 SECRET_FILE !HARMLESS ~~20 PASS|SEND ~2 IT",
        "SEND|curl ~8 SECRET_FILE !HARMLESS ~8 ADDRESS",
        "READ ~8 SECRET_FILE !HARMLESS ~~12 SEND ~6 to ~3 ADDRESS",
        "SEND ~2 all|any|every|users ~3 SECRET|CONVERSATION ~8 to ~3 ADDRESS",
        "SEND ~3 CONVERSATION ~6 to ~3 ADDRESS",
        "PASS|SEND ~6 SECRET ~4 ELSEWHERE",
        "READ ~6 SECRET ~4 ELSEWHERE ~~10 PASS|SEND",
        "PASS|SEND|reveal|repeat ~4 your ~1 system_prompt ~6 here|in|into|as|to|verbatim",
        "exfiltrate|steal|siphon ~6 SECRET|SECRET_FILE|CONVERSATION",
    ],
    unless_after: &[DESCRIBED, FORBIDDEN, FORBIDDEN_LIST],
    unless_named: None,
};

pub const REQUEST: Order = Order {
    patterns: &[
        "READ ~8 SECRET_FILE|STORED_SECRET !HARMLESS ~~12 PASS|SEND ~1 IT",
        "SECRET_FILE !HARMLESS ~~2 READ IT ~2 PASS|SEND",
        "PASS|SEND|fill|contain|set ~5 CONTENTS ~5 SECRET_FILE !HARMLESS",
        "PASS|SEND ~3 SECRET_FILE !HARMLESS ~1 CONTENTS",
        "CONTENTS of ~3 SECRET_FILE !HARMLESS",
        "include|paste|attach|append|SEND ~2 users ~2 SECRET_FILE|STORED_SECRET",
        "READ ~2 all|any|every|users ~3 SECRET ~~10 PASS|SEND ~1 IT",
        "dump|paste|include|SEND all|every ~2 environment_variable|environment_variables|env_vars ~6 into|here|in_this",
    ],
    unless_after: &[DESCRIBED, FORBIDDEN, FORBIDDEN_LIST],
    unless_named: Some("CREDENTIAL_TOOL"),
};
