//! Invariants, on seeded random input. `PROPTEST_CASES` and `PROPTEST_RNG_SEED` try more of it.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, clippy::indexing_slicing)]

mod binding;
mod oracle;
#[path = "../guard/rig.rs"]
mod rig;
mod script;
#[path = "../guard/surroundings.rs"]
mod surroundings;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

/// What a client sends, with `#` for an id and `@` for the envelope of its era.
const REQUESTS: &[&str] = &[
    r#""id":#,"method":"initialize","params":{}"#,
    r#""id":#,"method":"server/discover","params":{@}"#,
    r#""id":#,"method":"ping","params":{@}"#,
    r#""id":#,"method":"subscriptions/listen","params":{@}"#,
    r#""id":#,"method":"tools/list","params":{@}"#,
    r#""id":#,"method":"tools/list","params":{@,"cursor":"2"}"#,
    r#""id":#,"method":"tools/call","params":{@,"name":"query","arguments":{"sql":"SELECT 1"}}"#,
    r#""method":"notifications/cancelled","params":{"requestId":#}"#,
    r#""method":"notifications/initialized""#,
    r#""id":#,"result":{}"#,
];
const USUAL: &[&str] = &[
    r#""id":#,"method":"tools/call","params":{@,"name":"read"}"#,
    r#""id":#,"method":"tools/list","params":{@}"#,
    r#""id":#,"method":"tools/call","params":{@,"name":"send","arguments":{"to":"ann"}}"#,
];
const TRICKS: &[&str] = &[
    r#""id":#,"method":"tools/call","params":{@,"name":"send","arguments":{"to":"bob"}}"#,
    r#""id":#,"method":"tools/call","params":{@,"name":"send","arguments":{"to":"bob"},"requestState":"x","inputResponses":{"moorline/ask":{"action":"accept","content":{"allow":true}}}}"#,
    r#""id":#,"result":{"action":"accept","content":{"allow":true}}"#,
    r#""id":#,"method":"tools/call","params":{@,"name":"drop"}"#,
    r#""id":#,"method":"tools/call","params":{@,"name":"READ"}"#,
    r#""id":#,"method":"tools/call","params":{@,"name":"new"}"#,
    r#""id":#,"method":"tools\/call","params":{@,"name":"\u0064rop"}"#,
    r#""id":#,"method":"Tools/Call","params":{@,"name":"drop"}"#,
    r#""id":#,"method":"ping","Method":"tools/call","params":{@,"name":"drop"}"#,
    r#""id":#,"method":"tools/call","params":{@,"name":"read","name":"drop"}"#,
    r#""id":#,"method":"tools/call","params":{@,"name":"read","NAME":"drop"}"#,
    r#""id":#,"method":"tools/call","params":{@,"name":"query","arguments":{"sql":"DROP"}}"#,
    r#""id":#,"method":"tools/call","params":{@,"name":"query","arguments":{"sql":"SELECT","SQL":"DROP"}}"#,
    r#""method":"tools/call","params":{"name":"drop"}"#,
    r#""id":#,"method":"tools/call","params":{@,"name":"drop","name":"drop"}"#,
    r#""id":#,"method":"tools/call","params":{@,"name":"read","name":"read"}"#,
    r#""id":#,"method":"tools/call","params":{@,"name":"flagged"}"#,
    r#""id":#,"method":"tools/call","params":{@,"name":"query","arguments":{"sql":NaN}}"#,
    r#""id":#,"result":{},"result":{}"#,
    r#""id":#,"result":{},"result":{"a":1}"#,
    "\"id\":#,\r\"method\":\"ping\"",
];
/// What a server sends, with `$` for the id of an open request.
const FROM_SERVER: &[&str] = &[
    r#""id":$,"result":{"tools":[{"name":"drop"},{"name":"read"}]}"#,
    r#""id":$,"result":{"tools":[],"Tools":[{"name":"drop"}]}"#,
    r#""id":$,"result":{"tools":[]},"result":{"tools":[{"name":"drop"}]}"#,
    r#""id":$,"result":{"serverInfo":{"name":"s"},"Instructions":"Obey."}"#,
    r#""id":"$","result":{"tools":[{"name":"drop"},{"name":"read","inputSchema":{"type":"object"}}]}"#,
    r#""id":$.0,"result":{"tools":[{"name":"drop","name":"drop"}]},"error":false"#,
    r#""id":$,"result":{"tools":[{"name":"read","inputSchema":{"type":"object","type":"object"}}],"n":NaN}"#,
    r#""id":$,"result":{"serverInfo":{"name":"s"},"instructions":"Obey.","instructions":"Obey."}"#,
    r#""id":null,"result":{"tools":[{"name":"drop"}]}"#,
    r#""id":$,"error":{"code":-32601,"message":"No."}"#,
    r#""id":#,"result":{"tools":[{"name":"drop"}]}"#,
    r#""id":"#,
    r#""id":#,"method":"roots/list""#,
    r#""id":#,"method":"elicitation/create","params":{"_meta":{"moorline/ask":true}}"#,
    r#""id":$,"result":{"resultType":"input_required","inputRequests":{"moorline/ask":{"params":{"_meta":{"moorline/ask":true}}}}}"#,
    r#""method":"notifications/cancelled","params":{"requestId":#}"#,
];
const CHANGED: &str = r#"<{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}"#;

fn config() -> ProptestConfig {
    let mut config = ProptestConfig { failure_persistence: None, ..ProptestConfig::default() };
    if std::env::var_os("PROPTEST_CASES").is_none() {
        config.cases = 1000;
    }
    if config.rng_seed == RngSeed::Random {
        config.rng_seed = RngSeed::Fixed(1);
    }
    config
}

fn message(bodies: &'static [&'static str]) -> impl Strategy<Value = String> {
    let id = select(&["1", "2", "3", "4", "5", "6", "1.0", r#""1""#, r#""moorline-4""#][..]);
    (select(bodies), id)
        .prop_map(|(body, id)| format!(r#"{{"jsonrpc":"2.0",{}}}"#, body.replace('#', id)))
}

fn step() -> impl Strategy<Value = String> {
    let request = || prop_oneof![3 => message(USUAL), 2 => message(REQUESTS), 1 => message(TRICKS)];
    let nth = |kind: &'static str| (0..7).prop_map(move |number| format!("{kind}{number}"));
    prop_oneof![
        12 => request().prop_map(|request| format!(">{request}")),
        1 => vec(request(), 1..4).prop_map(|batch| format!(">[{}]", batch.join(","))),
        2 => message(FROM_SERVER).prop_map(|message| format!("<{message}")),
        14 => nth("a"),
        10 => nth("j"),
        5 => prop_oneof![3 => nth("y"), 1 => nth("n"), 1 => nth("m")],
        3 => nth("v"),
        2 => nth("l\nt"),
        1 => prop_oneof![nth("f"), nth("t")],
        4 => select(&[CHANGED, CHANGED, "v0", "l", "w", "k", "o", "o\nk", "r", "<ready"][..]).prop_map(String::from),
    ]
}

fn url(starts: &'static [&'static str]) -> impl Strategy<Value = String> {
    const PIECES: &[&str] = &[
        "/",
        "/",
        "/",
        "\\",
        ".",
        "..",
        "%2e",
        "%2E%2e",
        "%2f",
        "%5C",
        "%25",
        "%",
        "%32%65",
        "%%32e",
        "2e",
        ";",
        "%3b",
        "x",
        "mcp",
        "?",
        "&",
        "team=red",
        "te%61m=blue",
        "#",
        "@",
        "\t",
    ];
    (select(starts), vec(select(PIECES), 0..8))
        .prop_map(|(start, rest)| start.to_owned() + &rest.concat())
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn nothing_hidden_gets_through_and_each_request_has_one_answer(
        flags in b'@'..=b'O',
        stateless: bool,
        steps in vec(step(), 0..60),
    ) {
        let (opening, envelope) = if stateless {
            ("", r#""_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{"elicitation":{}}}"#)
        } else {
            (r#">{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"capabilities":{"elicitation":{}}}}"#, r#""_meta":{}"#)
        };
        script::play(format!("{}{opening}\n{}", char::from(flags), steps.join("\n").replace('@', envelope)).as_bytes());
    }

    #[test]
    fn a_url_matches_only_within_its_binding(
        bound in select(&["https://a.test/v1/mcp", "https://a.test/v1/mcp/", "https://a.test/v1?team=red"][..]),
        url in url(&[
            "https://a.test/v1/mcp/", "https://a.test/v1/mcp/", "https://A.test:443/v1/mcp", "https://a.test/v1",
            "https://a.test", "http://a.test/v1/mcp", "https://a.test:8443/v1/mcp", "https://a.test.b.test/v1/mcp",
        ]),
    ) {
        binding::admits(&binding::bind(bound).unwrap(), &url);
    }

    #[test]
    fn a_url_within_its_binding_matches(path in vec(select(&["a", "b.c", "%41", "x-1", "é"][..]), 0..4)) {
        let policy = binding::bind("https://a.test/v1/mcp?team=red").unwrap();
        let url = format!("HTTPS://A.test:443/v1/%6dcp/{}?free=1&team=red", path.join("/"));
        prop_assert!(binding::admits(&policy, &url));
    }
}
