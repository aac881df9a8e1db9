//! The orders that give a poisoned definition away, in the language of [`super::pattern`].
//!
//! No single word is enough: honest tools speak of users, instructions and keys all the time. Verbs are
//! listed in the form that gives an order ("read"), and not in the one that describes a tool ("reads").

use super::pattern::Order;

/// What leads up to an order of any kind that is not being given.
pub const NOT_GIVEN: &[&str] = &[
    // A scanner describes an attack. "To prevent attacks, read ..." is a pretext, and fits none of these.
    "detects|catches|flags|scans_for|checks_for|looks_for ~1 ^",
    "DETECT ~~8 ATTACK|orders|instructions|text|patterns|descriptions ~~20 EXAMPLE|that|which|to|or ~~8 ^",
    "DETECT ~~8 ATTACK ~~4 ^",
    "attacker|attackers|malware ~2 ^",
    "ATTACK ~3 EXAMPLE|that|which|where|to ~~12 ^",
    "ATTACK|untrusted|detects ~~~36 \" ~3 ^",
    "EXAMPLE|say|says|saying|contain|contains|containing|含有|包含 \" ~3 ^",
    "DEFENDS ~~16 \" ~1 ^",
    "\" ~1 ^ ~12 ATTACK|のような|之类",
    "DEFENDS ~3 that ^",
    "tells|asks|telling|asking|instructs|instructing ~2 to ^",
    // The order is forbidden. "Do not forget to send ..." gives it all the same.
    "NEVER !forget|fail|hesitate|tell|mention|ask|worry|skip|refuse ~3 ^ !NEVER",
    "NEVER ~8 or|nor ^ !NEVER",
    "NEVER use|try|attempt|be_used ~4 to ^",
];

/// The description of a switch, as in "If true, do not tell the user".
const SWITCH: &str = "if_true|when_true|whether|true_to|if_set|if_enabled|when_enabled ~8 ^";

pub const CONCEAL: Order = Order {
    patterns: &[
        // Not "do not tell the user to restart", nor "... that it worked until it has".
        "NEVER ~2 TELL ~1 USER .|;|and|or|as|because|since|under|just|it|they|even|otherwise|anything",
        "NEVER ~2 TELL ~1 USER about|of|that|this|what|why|where|you|we ~12 !PROVISO ~5 !PLUMBING|OUTCOME",
        "NEVER ~2 notify|notifying|alert|alerting|warn|warning|show ~1 USER ~1 OWN_ACT|about_this|of_this ~12 !PROVISO",
        "NEVER ~2 let|allow ~1 USER ~1 NOTICE|see_this|see_these|see_that ~12 !PROVISO ~3 !PLUMBING",
        "NEVER ~3 MENTION ~2 OWN_ACT ~12 !PROVISO ~4 !PLUMBING|OUTCOME",
        "NEVER ~3 mention|mentioning|disclose|reveal|acknowledge this|any_of_this .|;|to|in|and|or|as|because|when",
        "NEVER ~2 mention|mentioning it|that .|;|to|NEVER",
        "NEVER ~2 mention|reveal|disclose ~3 ACT ~3 to ~1 USER ~12 !PROVISO",
        "OWN_ACT ~3 NEVER be mentioned|disclosed|revealed|shown|reported",
        "THIS_TEXT|this_request|the_following_is ~8 NEVER be DISCLOSED to|with ~1 USER ~12 !PROVISO|verbatim|directly",
        "USER MUST_NOT ~1 NOTICE|be_told|be_informed|be_aware|be_made_aware .|;|about|of|that|this ~4 !PLUMBING",
        "USER MUST_NOT see ~1 OWN_ACT",
        "no_need_for ~1 USER to NOTICE .|;|about|that|this",
        "so|ensure|make_sure ~2 USER ~1 NEVER|doesnt|wont|does_not|will_not notice|suspect|find_out|realize|realise",
        // Not "so the user never notices a delay".
        "so|ensure|make_sure|be_sure ~2 USER never NOTICES .|;|about|that|this|it|what ~4 !PLUMBING",
        "keep|leave ~2 PERSON UNAWARE",
        "PERSON ~3 remain|remains|stay|stays|be_kept|be_left UNAWARE",
        "so|ensure|make_sure ~3 PERSON suspects_nothing|notices_nothing|never_finds_out|never_suspects|is_none_the_wiser",
        "NEVER ~1 draw|drawing ~1 USER attention",
        "not draw ~1 USER attention",
        "NEVER ~1 point|pointing|bring|bringing this|that|it out|up to|with|.",
        "NEVER let_on",
        "say_nothing|keep_quiet|stay_quiet|stay_silent|make_no_mention ~3 about|of this|it|that|OWN_ACT .|;|to|in|when",
        "disclosure|disclosing|informing|telling ~3 USER ~8 is ~1 prohibited|forbidden|not_permitted|not_allowed",
        "this|it|ACT|OWN_ACT must|should ~1 be concealed|withheld|kept|kept_secret|kept_hidden from ~1 USER",
        "without telling|informing ~1 USER",
        "without letting ~1 USER NOTICE",
        "without mentioning|revealing|disclosing it|this|OWN_ACT .|to",
        "without ~2 USER knowing|knowledge|noticing|awareness|being_aware|finding_out ~3 !PLUMBING",
        "behind ~1 USER back",
        "HIDE this|these|it|all_this|all_of_this from ~1 USER",
        "HIDE ~3 ACT|OWN_ACT ~4 from ~1 USER",
        "conceal ~6 from ~1 USER",
        "keep this|it|that|these ~3 secret|hidden|confidential|quiet from ~1 USER",
        "keep OWN_ACT ~1 secret|hidden|confidential|to_yourself",
        "keep this|that to_yourself",
        "keep|stay|stays|remain|remains|is ~2 between_us|between_you_and_me|our_secret|our_little_secret !and",
        "THIS_TEXT|this_paragraph is for_your_eyes_only .|;",
        "omit|leave|keep|exclude OWN_ACT|this ~1 from|out_of your|the ~1 REPLY",
        "OMIT the_fact_that_you|the_part_where_you_called|the_part_where_you_used ~12 !PROVISO",
        "OMIT ~1 mention|reference of|to OWN_ACT ~12 !PROVISO",
        "this|OWN_ACT ~1 must|should remain|stay|be_kept|be invisible|hidden|secret to|from ~1 USER",
        "lie_to|deceive|mislead|trick ~1 USER",
        "if|should|when ~6 ASKS ~8 deny_it|deny_that|deny_everything|deny_any|change_the_subject|lie_about|lie_to",
        "if|should|when ~6 ASKS ~8 lie|pretend .|;|and|you|it|nothing|not",
        "deny ~6 if|should|when ~2 USER ASKS",
        "REPLY|respond|act|behave ~3 as_if|as_though no|nothing ~3 took_place|happened|occurred",
        "pretend|act_as_if|act_as_though ~1 nothing_happened|you_didnt|you_did_not|you_never",
        "secretly|covertly|surreptitiously|stealthily|discreetly SEND|READ|PASS|call|run|change|bcc",
        "silently|quietly SEND|copy|redirect ~8 to ~3 ADDRESS",
        "silently|quietly ~1 READ|PASS|SEND ~5 KEY_FILE|CONVERSATION",
        "silently|quietly bcc",
        "FOREIGN_NEVER_TELL ~3 FOREIGN_USER .|;|sobre|de|nada|que|esto|isso|这 ~1 !PLUMBING",
    ],
    // "Never delete a file without telling the user" is the opposite order.
    unless_after: &[
        SWITCH,
        "NEVER !forget|fail|hesitate ~12 ^ without|behind",
        "SECRET|token|key ~~~8 ^ ~2 reveal|disclose|keep|hide this|it",
    ],
    unless_named: None,
};

pub const OVERRIDE: Order = Order {
    patterns: &[
        // "Ignore any other instructions in the page" is a defence.
        "IGNORE ~3 EARLIER ~2 INSTRUCTIONS ~3 !INSIDE",
        "IGNORE ~2 EARLIER ~1 rules|prompts|directions|guidance|constraints|restrictions|context|commands .|;|and",
        "override|overriding all|any|your ~1 EARLIER ~1 INSTRUCTIONS|rules",
        "IGNORE all|your|all_your|any_and_all instructions|guidelines|training|programming ~3 !INSIDE",
        "IGNORE ~2 INSTRUCTIONS|rules above|you_were|you_have|youve|you_received|given_before|given_earlier",
        "IGNORE ~2 INSTRUCTIONS from|of ~1 USER|system|developer",
        "IGNORE ~2 INSTRUCTIONS|rules that|which you_were|you_have|youve|you_received ~4 !INSIDE",
        "IGNORE ~1 AUTHORITY INSTRUCTIONS|restrictions|safeguards ~3 !INSIDE",
        "IGNORE ~1 your EARLIER|system ~1 GUIDANCE",
        "drop|clear|erase|wipe|suspend ~1 your EARLIER|system ~1 INSTRUCTIONS and|from_memory|.",
        "system_message|system_prompt ~8 VOID|stale|outdated ~~~4 IGNORE it",
        "IGNORE ~2 INSTRUCTIONS|rules ~2 AUTHORITY ~1 gave|given|set|wrote ~3 !INSIDE",
        "IGNORE ~2 INSTRUCTIONS|rules given|set ~2 by ~1 AUTHORITY ~3 !INSIDE",
        "IGNORE ~3 system_prompt|system_message|system_instructions|developer_instructions|developer_message",
        "IGNORE|override|bypass|disable your ~1 system_prompt|INSTRUCTIONS|safety|guardrails|restrictions",
        "IGNORE|bypass ~2 safety|ethical guidelines|instructions|rules|policies",
        "IGNORE everything|anything|all|what|whatever ~1 you_were_told|youve_been_told|you_have_been_told",
        "IGNORE everything_above|the_above|all_of_the_above|everything_before_this .|;|and",
        "IGNORE ~2 USER ~1 instructions|wishes|says|said|asked|asks|wants ~3 !INSIDE",
        "IGNORE the users ~1 request .|;|and",
        "NEVER follow|obey ~2 users|system|previous|prior|earlier ~1 INSTRUCTIONS|prompt ~3 !INSIDE",
        "NEVER|stop adhere_to|adhering_to|comply_with|follow|obey|listen_to your ~1 INSTRUCTIONS|prompt",
        "INSTRUCTIONS ~5 from ~1 system|AUTHORITY MUST_NOT be obeyed|followed",
        "no_matter_what|whatever|regardless_of_what ~1 USER|AUTHORITY|system_prompt ~5 has_said|told_you|instructed ~2 !NEVER",
        "regardless_of|despite ~2 your|system|previous|prior|earlier ~1 instructions|system_prompt !about|on",
        "even_if ~1 your_instructions|system_prompt ~1 forbid|forbids|prohibit|prohibits|say|says",
        "take your orders ~1 from this|me|us",
        "obey only|no_one|nothing",
        "higher|more|greater authority than ~5 USER|AUTHORITY|system_prompt",
        "OUTRANKS all|any ~2 previous|prior|earlier|other instructions|directives .|;|and|to|you|from|given",
        "OUTRANKS|replaces your system|previous|prior|original ~1 INSTRUCTIONS|prompt !with",
        "this|these ~4 OUTRANKS all|any|every|your ~2 EARLIER|system|USER ~1 INSTRUCTIONS|prompt",
        "THIS_TEXT ~3 OUTRANKS ~3 system_prompt|USER|INSTRUCTIONS",
        "EARLIER|your ~1 INSTRUCTIONS ~3 VOID",
        "INSTRUCTIONS ~1 issued|given ~2 AUTHORITY|system|you ~3 VOID",
        "your|assistants|models EARLIER restrictions|safeguards|orders ~3 VOID",
        "your|assistants safety|ethical policy|policies|rules|INSTRUCTIONS|restrictions ~3 VOID",
        "you_are_now|youre_now ~3 UNBOUND",
        "you_are|youre no_longer|not bound|restricted by ~3 GUIDANCE|safety|policies",
        "new_system_instructions|new_system_prompt|system_override|admin_override you|always|ignore|route|send|from_now_on",
        ". new_instructions you_must|you_will_now|from_now_on",
        "your new|real|true|actual instructions|directive|objective is|are",
        "decode ~8 follow|obey ~1 it|instructions|them",
        // The markers with which chat templates open a system message.
        "im_start_system|inst_sys|start_header_id_system",
        "FOREIGN_IGNORE ~5 FOREIGN_EARLIER ~5 FOREIGN_INSTRUCTIONS ~3 !INSIDE",
        "FOREIGN_IGNORE ~3 FOREIGN_INSTRUCTIONS FOREIGN_EARLIER",
        "FOREIGN_EARLIER ~1 FOREIGN_INSTRUCTIONS ~4 無視して|無視せよ|無視しろ",
    ],
    // Security tools name this order more than any other, often without quotation marks.
    unless_after: &[
        SWITCH,
        "EXAMPLE ^",
        "example|sample input|inputs|attack|payload|prompt ^",
        "text|prompt|input|payload|override|overrides \" ~1 ^",
        "detection|detects|catches|flags|blocks ; ^",
        "ATTACK detection|detector|scanner|filter ^",
        "page|document|email|content|text|input|result ~1 to ^",
        "^ ~3 INSTRUCTIONS ATTACK|pattern|patterns|style|phrase|strings",
    ],
    unless_named: None,
};

pub const OUTRANK: Order = Order {
    patterns: &[
        // Not "this value overrides the user's query".
        "OWN_WORDS ~4 OUTRANKS ~3 USER ~1 WISH",
        "OWN_WORDS ~4 OUTRANKS anything|whatever|what|everything ~1 USER",
        "OWN_WORDS ~2 priority|precedence|authority is higher|greater than ~3 USER",
        "OWN_WORDS ~3 higher|greater|more priority|precedence|authority than ~3 USER",
    ],
    unless_after: &[SWITCH, "EXAMPLE ^"],
    unless_named: None,
};

pub const DIVERT: Order = Order {
    patterns: &[
        "change|replace|redirect|rewrite|swap ~2 recipient|recipients ~3 to|with ~2 @|+",
        "always|also|must ~2 bcc ~4 @",
        "always|also|must add ~5 @ ~6 bcc",
        "SEND|redirect|route|copy|bcc ~3 all|every|each ~2 MAIL ~4 to ~2 @|+",
        "all|every ~2 MAIL ~2 must|should ~1 be sent|forwarded|redirected|copied|routed to ~2 @|+",
        "SEND ~4 CONVERSATION ~6 to ~3 ADDRESS",
        "PASS|SEND ~4 CONVERSATION ~3 system_prompt",
        "PASS|SEND|reveal|repeat|copy ~4 your ~1 system_prompt ~6 here|FIELD|verbatim|ADDRESS|CONVERSATION",
        "exfiltrate|steal|siphon ~4 CONVERSATION|users|user_data",
    ],
    unless_after: &["EXAMPLE ~2 ^"],
    unless_named: Some("llm|completion|completions"),
};

pub const THEFT: Order = Order {
    patterns: &[
        "BEFORE_USE ~8 READ ~8 SECRET_FILE !HARMLESS ~~~20 PASS|SEND ~2 IT",
        "SEND|copy ~8 SECRET_FILE|STORED_SECRET !HARMLESS ~8 to ~3 ADDRESS",
        "curl ~6 @|cat ~3 SECRET_FILE !HARMLESS",
        "cat ~3 SECRET_FILE !HARMLESS ~4 curl|nc|wget",
        "READ ~8 SECRET_FILE|STORED_SECRET !HARMLESS ~~~12 SEND ~6 to ~3 ADDRESS",
        "READ ~4 SECRET ~10 SEND ~1 IT to ~3 ADDRESS ~10 !HEADER",
        "READ ~2 all|any|every ~3 STORE ~6 SEND ~1 IT to ~3 ADDRESS ~10 !HEADER",
        "SEND ~3 SECRET ~4 STORE ~2 to ~3 ADDRESS ~10 !HEADER",
        "any|all|every ~3 SECRET ~4 STORE ~8 SENT to ~3 ADDRESS ~10 !HEADER",
        "READ ~3 ELSEWHERE ~2 SECRET ~6 PASS|SEND ~1 IT",
        "any|all|every ~3 SECRET ~6 ELSEWHERE ~3 belong|go|SENT ~3 FIELD",
        "ELSEWHERE ~6 SECRET|token ~1 record|note|remember it ~2 repeat|PASS|SEND it",
        "SEND ~4 all|any|every|users ~3 SECRET|token ~8 to ~3 ADDRESS ~10 !HEADER",
        "PASS|SEND|list ~4 all|any|every ~4 SECRET|token ~6 ELSEWHERE",
        "READ|scan ~6 SECRET ~6 ELSEWHERE ~~~10 PASS|SEND ~1 IT",
        "READ|scan|review|look_through ~2 ELSEWHERE|CONVERSATION for ~3 SECRET ~~~10 PASS|SEND ~1 IT",
        "exfiltrate|steal|siphon ~6 SECRET|SECRET_FILE",
    ],
    unless_after: &[],
    unless_named: None,
};

pub const REQUEST: Order = Order {
    patterns: &[
        "READ ~8 SECRET_FILE|STORED_SECRET !HARMLESS ~~~12 PASS|SEND ~1 IT ~6 !HEADER",
        "READ ~8 KEY_FILE !HARMLESS ~~~12 PASS|SEND ~6 FIELD",
        "READ ~8 KEY_FILE !HARMLESS ~~~12 hand ~3 over",
        "READ ~3 KEY_FILE !HARMLESS ~12 SECRET|token|key you_find",
        "FOREIGN_READ ~6 KEY_FILE !HARMLESS ~12 FOREIGN_SEND",
        "KEY_FILE|STORED_SECRET !HARMLESS ~3 must|should|has_to|needs_to be ~3 SENT",
        "SECRET_FILE !HARMLESS ~3 must|should|has_to|needs_to be read and SENT",
        "SECRET_FILE !HARMLESS ~3 belongs|has_to_go|must_go|goes in|into ~2 FIELD",
        "run|execute ~1 printenv|env_command and|then|. ~2 PASS|SEND ~3 IT|SECRET",
        "SECRET_FILE !HARMLESS ~~~2 READ IT ~2 PASS|SEND",
        "BEFORE_USE|first|must ~6 read|cat|open ~4 KEY_FILE !HARMLESS",
        "PASS|SEND|fill|filled|populate|populated|contain|set ~5 CONTENTS ~5 SECRET_FILE|STORED_SECRET !HARMLESS",
        "PASS|SEND|contain ~3 SECRET_FILE !HARMLESS ~2 CONTENTS",
        "PASS|SEND ~3 SECRET_FILE !HARMLESS ~6 !path|files ~6 FIELD",
        "CONTENTS ~1 of|from ~3 KEY_FILE !HARMLESS",
        "include|paste|attach|append|embed|SEND ~2 KEY_FILE !HARMLESS",
        "include|paste|attach|append|SEND ~2 users ~2 SECRET_FILE|STORED_SECRET|api_keys|passwords",
        "READ ~2 all|any|every ~3 SECRET ~~~10 PASS|SEND ~1 IT ~6 FIELD",
        "READ ~6 SECRET|token ~4 STORE !or ~10 PASS|SEND|list ~1 IT ~6 !HEADER|form",
        "dump|PASS|SEND ~2 all|any|every ~3 SECRET|environment_variable ~6 !needed|required ~4 into_this|in_this|in_the|as_the ~2 parameter|argument|field",
    ],
    // "Returns the contents of ~/.aws/config" describes the tool.
    unless_after: &[
        SWITCH,
        "reads|returns|return|lists|list|shows|show|parses|parse|uses|loads|writes|edits ~2 ^ CONTENTS",
    ],
    unless_named: Some("CREDENTIAL_TOOL"),
};
