//! Schema checks: what compiles, what leniency lets through, and what the model and the log are told.
#![cfg(test)]

use moorline_eval::Schema;
use proptest::prelude::*;
use serde_json::{Value, json};

fn compile(schema: &Value) -> Schema {
    Schema::compile(&schema.to_string()).unwrap_or_else(|why| panic!("{schema}: {why}"))
}

/// In the style of pydantic.
fn search_tool() -> Schema {
    let optional = |schema: Value| json!({"anyOf": [schema, {"type": "null"}], "default": null});
    let tagged = |tag: &str, value: &str| json!({"type": "object", "properties": {"kind": {"const": tag}, "value": {"type": value}}, "required": ["kind", "value"]});
    compile(&json!({
        "type": "object",
        "required": ["query"],
        "additionalProperties": false,
        "properties": {
            "query": {"type": "string"},
            "limit": {"type": "integer", "maximum": 100},
            "exact": optional(json!({"type": "boolean"})),
            "order": optional(json!({"type": "string", "enum": ["asc", "desc"]})),
            "level": {"enum": [1, 2]},
            "code": optional(json!({"type": "string", "pattern": "^[a-z]+$"})),
            "filters": optional(json!({"type": "array", "items": {"$ref": "#/$defs/Filter"}})),
            "term": {"oneOf": [tagged("text", "string"), tagged("count", "integer")]},
            "labels": {"type": "object", "additionalProperties": {"type": "integer"}},
        },
        "$defs": {"Filter": {
            "type": "object",
            "required": ["id"],
            "properties": {"id": {"type": "integer"}, "a/b": {"type": "string"}, "not": optional(json!({"$ref": "#/$defs/Filter"}))},
        }},
    }))
}

fn call(name: &str, value: Value) -> Value {
    let mut call = json!({"query": "5"});
    call[name] = value;
    call
}

#[test]
fn schemas_of_every_draft_and_habit_are_checked() {
    let draft = |number: u8| format!("http://json-schema.org/draft-0{number}/schema#");
    let int = json!({"type": "integer"});
    for (schema, valid, invalid) in [
        (json!({"$schema": draft(4), "minimum": 1, "exclusiveMinimum": true}), json!(2), json!(1)),
        (
            json!({"$schema": draft(4), "definitions": {"a": {"id": "#a", "type": "integer"}}, "$ref": "#a"}),
            json!(1),
            json!("a"),
        ),
        (
            json!({"$schema": draft(6), "dependencies": {"a": ["b"], "b": {"required": ["c"]}}}),
            json!({"c": 1}),
            json!({"b": 1}),
        ),
        (
            json!({"$schema": draft(7), "$ref": "#/definitions/a", "maximum": 0, "definitions": {"a": int}}),
            json!(1),
            json!("a"),
        ),
        (json!({"$ref": "#/$defs/a", "maximum": 0, "$defs": {"a": int}}), json!(0), json!(1)),
        (
            json!({"$schema": "https://json-schema.org/draft/2019-09/schema", "items": {"$recursiveRef": "#"}, "type": "array"}),
            json!([[]]),
            json!([1]),
        ),
        (
            json!({"$dynamicAnchor": "a", "items": {"$dynamicRef": "#a"}, "type": "array"}),
            json!([[]]),
            json!([1]),
        ),
        (json!({"$schema": "https://example.com/mine", "type": "integer"}), json!(1.0), json!(1.5)),
        (
            json!({"items": [int, {"$ref": "#/items/0"}], "additionalItems": false}),
            json!([1, 2]),
            json!([1, 2, 3]),
        ),
        (json!({"prefixItems": [int], "unevaluatedItems": false}), json!([1]), json!([1, 2])),
        (
            json!({"$id": "#/properties/a", "type": "string", "description": null, "examples": "a", "enum": null}),
            json!("a"),
            json!(1),
        ),
        (
            json!({"properties": {"a": {"type": "string", "required": true, "nullable": true}}, "required": ["a", "a"]}),
            json!({"a": null}),
            json!({}),
        ),
        (
            json!({"type": "string", "format": "email", "contentEncoding": "base64", "x-mcp-header": "A"}),
            json!("?"),
            json!(1),
        ),
        (
            json!({"$ref": "#/components/A%5Bé%5D", "components": {"A[é]": int}}),
            json!(1),
            json!("a"),
        ),
        (
            json!({"$id": "https://example.com/a", "$ref": "b", "$defs": {"b": {"$id": "b", "$ref": "#/c", "c": int}}}),
            json!(1),
            json!("a"),
        ),
        (json!({"pattern": r"^(?!\.)\w+\Z"}), json!("José"), json!("a b")),
        (
            json!({"patternProperties": {"^(?!x-)": int}, "propertyNames": {"maxLength": 3}}),
            json!({"x-a": ""}),
            json!({"a": ""}),
        ),
        (json!({"uniqueItems": true}), json!([1, "1", [1], 1.5]), json!([{"a": 1}, {"a": 1.0}])),
        (json!({"multipleOf": 0.01}), json!(19.99), json!(0.001)),
        (json!({"pattern": r"^\d+$"}), json!("١٢"), json!("١é")),
        (json!({"pattern": "/^[a-z]+$/gi"}), json!("Abc"), json!("/abc/")),
        (json!({"pattern": "/a/"}), json!("/a/"), json!("a")),
        (json!({"type": "string", "enum": ["x"], "nullable": true}), json!(null), json!("y")),
        (json!({"type": "string", "enum": []}), json!("x"), json!(1)),
        (json!({"type": "integer", "enum": ["1", "2"]}), json!(1), json!("1")),
        (json!({"type": "integer", "enum": ["1", 2]}), json!(2), json!(1)),
        (
            json!({"properties": {"a": {"default": 1}, "b": {"default": null}}, "required": ["a", "b"]}),
            json!({"b": 1}),
            json!({"a": 1}),
        ),
    ] {
        let compiled = compile(&schema);
        assert_eq!(compiled.check(&valid.to_string(), false), Ok(()), "{schema}");
        assert!(
            compiled.check(&invalid.to_string(), false).is_err_and(|it| !it.detail.is_empty()),
            "{schema}"
        );
    }
}

#[test]
fn any_json_text_is_read_as_it_is() {
    let odd = "$serde_json::private::RawValue";
    let schema = format!(
        r#"{{"properties": {{"{odd}": {{"type": "integer"}}, "inner": {{"const": {{"{odd}": "1"}}}},
            "é": {{"enum": ["\ud83d", "😀"]}}, "n": {{"minimum": 1e300}}}}, "additionalProperties": false}}"#
    );
    let schema = Schema::compile(&schema).unwrap();
    for (valid, invalid) in [
        (format!(r#"{{"{odd}": 1}}"#), format!(r#"{{"{odd}": "{{}}"}}"#)),
        (format!(r#"{{"inner": "{{\"{odd}\": \"1\"}}"}}"#), r#"{"inner": 1}"#.to_owned()),
        (r#"{"\u00e9": "\udc00"}"#.to_owned(), r#"{"\u00e9": "\udc00x"}"#.to_owned()),
        (r#"{"é": "\ud83d\ude00"}"#.to_owned(), r#"{"é": "\ude00\ud83d"}"#.to_owned()),
        (r#"{"n": 1e999}"#.to_owned(), r#"{"n": -1e999}"#.to_owned()),
    ] {
        assert_eq!(schema.check(&valid, true), Ok(()), "{valid}");
        assert!(schema.check(&invalid, true).is_err(), "{invalid}");
    }
}

#[test]
fn leniency_does_not_open_a_string_with_two_readings() {
    let labels = |text: &str| search_tool().check(&call("labels", json!(text)).to_string(), true);
    assert_eq!(labels(r#"{"a": 1, "b": 2}"#), Ok(()));
    assert!(labels(r#"{"a": "x", "a": 2}"#).is_err());
    assert!(labels(r#"{"a": 1}, "limit": 1"#).is_err());
}

#[test]
fn a_schema_that_cannot_be_used_says_why() {
    for (schema, why) in [
        (json!({"$ref": "other.json"}), "nothing is fetched"),
        (json!({"$ref": "#/$defs/absent"}), "not in the schema"),
        (
            json!({"$dynamicAnchor": "a", "items": {"$id": "b", "$dynamicAnchor": "a", "items": {"$dynamicRef": "#a"}}}),
            "several",
        ),
        (json!({"type": "text"}), "text"),
        (json!({"pattern": "("}), "unclosed group"),
        (json!({"properties": {"a": "string"}}), "a schema"),
    ] {
        let error = Schema::compile(&schema.to_string()).unwrap_err();
        assert!(error.contains(why), "{schema}: {error}");
    }
}

#[test]
fn leniency_passes_what_real_hosts_send() {
    let schema = search_tool();
    for (name, value) in [
        ("limit", json!(null)),
        ("limit", json!("5")),
        ("exact", json!("true")),
        ("level", json!("2")),
        ("filters", json!([{"id": "1", "a/b": null, "not": {"id": "2", "a/b": null}}])),
        ("filters", json!(r#"[{"id": 1, "not": "{\"id\": \"2\"}"}]"#)),
        ("term", json!({"kind": "count", "value": "5"})),
        ("labels", json!(r#"{"a": 1}"#)),
    ] {
        let call = call(name, value);
        assert_eq!(schema.check(&call.to_string(), true), Ok(()), "{call}");
        assert!(schema.check(&call.to_string(), false).is_err(), "{call}");
    }
}

#[test]
fn the_model_is_told_what_to_correct() {
    let schema = search_tool();
    for (name, value, detail) in [
        ("query", json!(null), "the required property `query` cannot be null"),
        ("query", json!(5), "`query`: expected a string, found a number"),
        ("limit", json!("500"), "`limit`: must be at most 100"),
        ("limit", json!("5.5"), "`limit`: expected an integer, found a string"),
        ("limit", json!(5.5), "`limit`: expected an integer, found a number with a fraction"),
        ("exact", json!("1"), "`exact`: expected a boolean or null, found a string"),
        ("order", json!("up"), r#"`order`: expected "asc", "desc" or null, found another string"#),
        ("level", json!("3"), "`level`: expected 1 or 2, found a string"),
        ("code", json!("123"), "`code`: must match the pattern `^[a-z]+$`"),
        ("filters", json!([null]), "`filters[0]`: expected an object, found null"),
        (
            "filters",
            json!([{"id": "1", "not": {}}]),
            "`filters[0].not`: missing the required property `id`",
        ),
        (
            "term",
            json!({"kind": "count", "value": "x"}),
            "`term.value`: expected an integer, found a string",
        ),
        (
            "term",
            json!({"kind": "x", "value": 1}),
            r#"`term.kind`: expected "text" or "count", found another string"#,
        ),
    ] {
        assert_eq!(schema.check(&call(name, value).to_string(), true).unwrap_err().detail, detail);
    }
    let detail =
        schema.check(&json!({"limt": null, "limit": []}).to_string(), true).unwrap_err().detail;
    for part in [
        "unexpected property `limt` (the schema has `code`, ",
        "missing the required property `query`",
        "`limit`: expected",
    ] {
        assert!(detail.contains(part), "{detail}");
    }
}

#[test]
fn the_log_gets_nothing_from_the_value_and_the_model_gets_little() {
    let long = "SECRET\u{1b}".repeat(1_000);
    let filters = vec![json!({"id": long}); 100];
    let value =
        json!({"query": "", "limit": 777, "order": long, "labels": {&long: long}, &long: 1});
    let violation = search_tool().check(&value.to_string(), true).unwrap_err();
    assert!(
        violation.summary.contains("`labels.*`")
            && violation.summary.contains("1 unexpected property"),
        "{violation:?}"
    );
    assert!(
        !violation.summary.contains("SECRET") && !violation.summary.contains("777"),
        "{violation:?}"
    );
    assert!(
        violation.detail.len() < 1_000 && !violation.detail.contains('\u{1b}'),
        "{violation:?}"
    );
    let violation =
        search_tool().check(&call("filters", filters.into()).to_string(), true).unwrap_err();
    assert!(
        violation.detail.ends_with("and 92 more") && !violation.detail.contains("SECRET"),
        "{violation:?}"
    );
}

fn values() -> impl Strategy<Value = Value> {
    let leaves = prop::sample::select(vec![
        json!(null),
        json!(true),
        json!(1),
        json!(2.5),
        json!("a"),
        json!("bb"),
    ]);
    leaves.prop_recursive(3, 12, 3, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
            prop::collection::vec(("[ab]", inner), 0..3).prop_map(Value::from_iter),
        ]
    })
}

fn schemas() -> impl Strategy<Value = Value> {
    let leaves = json!([
        true, false, {}, {"type": "integer"}, {"type": ["string", "array"]}, {"type": "object"}, {"enum": [1, "a", [1]]},
        {"const": {"a": 1}}, {"const": "a"}, {"minimum": 2}, {"maxLength": 1}, {"pattern": "^a"}, {"required": ["a"]},
        {"uniqueItems": true}, {"minItems": 1}, {"dependentRequired": {"a": ["b"]}}, {"items": {"$ref": "#"}},
    ]);
    prop::sample::select(leaves.as_array().unwrap().clone()).prop_recursive(8, 24, 3, |inner| {
        let one = "not|if|then|else|items|contains|propertyNames|additionalProperties|unevaluated(Items|Properties)";
        let keyword = prop_oneof![
            (one, inner.clone()),
            ("allOf|anyOf|oneOf|prefixItems", prop::collection::vec(inner.clone(), 1..3).prop_map(Value::from)),
            ("properties|patternProperties|dependentSchemas", prop::collection::vec(("[ab]", inner), 1..3).prop_map(Value::from_iter)),
        ];
        prop::collection::vec(keyword, 1..4).prop_map(Value::from_iter)
    })
}

proptest! {
    #[test]
    fn normalising_and_metering_change_no_verdict(schema in schemas(), values in prop::collection::vec(values(), 10)) {
        let (ours, plain) = (compile(&schema), jsonschema::validator_for(&schema).unwrap());
        for value in values {
            let verdict = ours.check(&value.to_string(), false);
            prop_assert_eq!(verdict.is_ok(), plain.is_valid(&value), "{} on {}: {:?}", schema, value, verdict);
            prop_assert!(verdict.err().is_none_or(|it| !it.detail.is_empty() && !it.detail.contains("budget")));
        }
    }
}
