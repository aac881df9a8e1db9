//! The headers that mirror a request over Streamable HTTP.

use moorline_core::guard::Settings;
use serde_json::{Value, json};

use crate::rig::settings;
use crate::session::*;

fn with_schema(era: Era, http: bool, schema: Value) -> Session {
    let mut session = Session::open(era, ALLOW_ALL, Settings { http, ..settings() });
    session.pages[0][0]["inputSchema"] = schema;
    session
}

fn mirrored(kind: &str, header: &str) -> Value {
    json!({"type": kind, "x-mcp-header": header})
}

/// The protocol version, then the other headers of the next message, sorted.
fn next_headers(session: &mut Session) -> Vec<String> {
    let message = session.seen.to_server.pop_front().unwrap();
    let mut headers: Vec<_> =
        message.headers.iter().map(|(name, value)| format!("{name}: {value}")).collect();
    headers.sort();
    message.protocol_version.iter().map(ToString::to_string).chain(headers).collect()
}

#[test]
fn only_a_stateless_request_over_http_is_mirrored() {
    let properties = json!({
        "region": mirrored("string", "Region"),
        "absent": mirrored("string", "Absent"),
        "nested": {"properties": {"n": mirrored("integer", "N"), "dry": mirrored("boolean", "Dry")}},
    });
    let all = [
        "2026-07-28",
        "Mcp-Method: tools/call",
        "Mcp-Name: read",
        "Mcp-Param-Dry: true",
        "Mcp-Param-N: -42",
        "Mcp-Param-Region: eu west",
    ];
    for (era, http, headers) in [
        (Era::Stateless, true, &all[..]),
        (Era::Handshake, true, &["2025-11-25"]),
        (Era::Stateless, false, &[]),
    ] {
        let mut session = with_schema(era, http, json!({"properties": properties}));
        session.list();
        let arguments =
            json!({"region": "eu west", "absent": null, "nested": {"n": -42.0, "dry": true}});
        session.send("tools/call", json!({"name": "read", "arguments": arguments}));
        assert_eq!(next_headers(&mut session), headers);
    }
}

#[test]
fn a_value_that_is_not_plain_is_encoded() {
    let mut session = with_schema(Era::Stateless, true, json!({}));
    for (uri, encoded) in
        [("a\r\nb", "YQ0KYg=="), ("é", "w6k="), (" a", "IGE="), ("=?base64??=", "PT9iYXNlNjQ/Pz0=")]
    {
        session.send("resources/read", json!({"uri": uri}));
        assert_eq!(next_headers(&mut session)[2], format!("Mcp-Name: =?base64?{encoded}?="));
    }
}

#[test]
fn the_guards_listing_goes_past_caches() {
    let mut session = with_schema(Era::Stateless, true, json!({}));
    session.send_call("read");
    assert_eq!(
        next_headers(&mut session),
        ["2026-07-28", "Cache-Control: no-cache", "Mcp-Method: tools/list"]
    );
}

#[test]
fn an_invalid_annotation_hides_its_tool_only_where_headers_are_sent() {
    for schema in [
        json!({"properties": {"a": mirrored("string", "")}}),
        json!({"properties": {"a": mirrored("string", "A\r\nB")}}),
        json!({"properties": {"a": mirrored("number", "A")}}),
        json!({"properties": {"a": mirrored("string", "A"), "b": mirrored("string", "a")}}),
        json!({"properties": {"a": {"items": mirrored("string", "A")}}}),
        json!({"anyOf": [{"properties": {"a": mirrored("string", "A")}}]}),
        mirrored("string", "A"),
    ] {
        assert_eq!(with_schema(Era::Stateless, true, schema.clone()).list(), ["write"], "{schema}");
        assert_eq!(with_schema(Era::Handshake, true, schema.clone()).list(), ["read", "write"]);
        assert_eq!(with_schema(Era::Stateless, false, schema).list(), ["read", "write"]);
    }
    let not_annotations = json!({"properties": {"x-mcp-header": {"default": {"x-mcp-header": 1}}}});
    assert_eq!(with_schema(Era::Stateless, true, not_annotations).list(), ["read", "write"]);
}
