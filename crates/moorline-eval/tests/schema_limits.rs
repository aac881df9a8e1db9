//! Schemas and values that would take too long, or too much stack, and their honest twins.
#![cfg(test)]

use moorline_eval::Schema;
use serde_json::{Map, Value, json};

fn check(schema: &Value, value: &Value) -> Result<(), String> {
    Schema::compile(&schema.to_string())
        .unwrap()
        .check(&value.to_string(), true)
        .map_err(|violation| violation.detail)
}

fn too_costly(verdict: Result<(), String>) -> bool {
    verdict.is_err_and(|detail| detail.contains("ran out of its budget"))
}

/// `length` definitions, each made by `link` from a reference to the next, and then `last`.
fn chain(length: usize, link: impl Fn(Value) -> Value, last: Value) -> Value {
    let links = (0..length)
        .map(|index| (index.to_string(), link(json!({"$ref": format!("#/$defs/{}", index + 1)}))));
    let definitions: Map<String, Value> = links.chain([(length.to_string(), last)]).collect();
    json!({"$ref": "#/$defs/0", "$defs": definitions})
}

fn nest(depth: usize, innermost: Value, keyword: Option<&str>) -> Value {
    (0..depth).fold(innermost, |inner, _| match keyword {
        Some(keyword) => Value::from_iter([(keyword, inner)]),
        None => Value::Array(vec![inner]),
    })
}

#[test]
fn bombs_and_cycles_do_not_compile() {
    for (schema, why) in [
        (chain(25, |next| json!({"allOf": [next, next]}), json!(true)), "expands"),
        (chain(25, |next| json!({"anyOf": [next, next]}), json!(false)), "expands"),
        (
            chain(25, |next| json!({"allOf": [next], "unevaluatedProperties": false}), json!({})),
            "expands",
        ),
        (chain(5_000, |next| next, json!(true)), "chains"),
        (chain(2, |next| json!({"not": next}), json!({"$ref": "#/$defs/0"})), "cycle"),
        (json!({"$ref": "#"}), "cycle"),
        (json!({"pattern": "((a{999}){999}){999}"}), "too big"),
        (json!({"patternProperties": {"(.{999}){999}": true}}), "too big"),
        (json!({"allOf": vec![true; 60_000]}), "subschemas"),
        (json!({"enum": vec![json!({"a": 0}); 90_000]}), "too big"),
    ] {
        let error = Schema::compile(&schema.to_string()).unwrap_err();
        assert!(error.contains(why), "{error}");
    }
}

#[test]
fn costly_checks_are_violations() {
    let items = Value::from_iter(0..5_000);
    assert!(too_costly(check(&json!({"items": {"allOf": vec![true; 5_000]}}), &items)));
    assert!(too_costly(check(
        &json!({"not": {"allOf": vec![json!({"uniqueItems": true}); 5_000]}}),
        &items
    )));
    assert!(too_costly(check(&json!({"not": {"pattern": "(?=.*b)"}}), &"a".repeat(20_000).into())));
    let options = Value::from_iter((0..5_000).map(|index| json!([index])));
    assert!(too_costly(check(&json!({"items": {"enum": options}}), &options)));
}

#[test]
fn doubling_with_the_depth_of_the_value_never_passes_a_bad_one() {
    let branch = json!({"type": "array", "items": {"$ref": "#"}});
    for keyword in ["anyOf", "allOf"] {
        let schema = json!({keyword: [branch, branch]});
        assert!(check(&schema, &nest(100, json!(1), None)).is_err());
        assert_eq!(check(&schema, &nest(100, json!([]), None)), Ok(()));
    }
}

#[test]
fn backtracking_patterns_get_an_answer_or_a_refusal() {
    let text = "a".repeat(2_000) + "!";
    assert!(too_costly(check(&json!({"not": {"pattern": "^(?=(a|aa)+$)"}}), &json!(text))));
    for pattern in ["^(a+)+$", "^(?=a+$)"] {
        assert!(
            check(&json!({"pattern": pattern}), &json!(text)).unwrap_err().contains("must match")
        );
    }
    let names = json!({"patternProperties": {r"^(a+)+\1$": true}, "additionalProperties": false});
    assert!(check(&names, &json!({text: 1})).is_err());
}

#[test]
fn big_honest_values_are_checked() {
    let schema = json!({"type": "array", "uniqueItems": true, "items": {"anyOf": [{"type": "integer"}, {"type": "null"}]}});
    assert_eq!(check(&schema, &Value::from_iter(0..100_000)), Ok(()));
    assert_eq!(check(&schema, &Value::from_iter((0..5_000).map(|it| it.to_string()))), Ok(()));
    assert!(
        check(&schema, &Value::from_iter(vec![true; 100_000]))
            .is_err_and(|it| !it.contains("budget"))
    );
    let names = Value::from_iter((0..10_000).map(|it| format!("name{it}")));
    assert_eq!(check(&json!({"items": {"enum": names}}), &names), Ok(()));
    let text = json!({"type": "string", "minLength": 1, "pattern": "^[A-Za-z0-9+/]*={0,2}$"});
    assert_eq!(check(&text, &"QUJD".repeat(1 << 20).into()), Ok(()));
}

#[test]
fn a_value_with_more_faults_than_fit_in_memory_is_told_the_first() {
    let schema = json!({"additionalProperties": {"items": {"type": "string"}}});
    let value = json!({"k".repeat(1_000): vec![0; 50_000]});
    let detail = check(&schema, &value).unwrap_err();
    assert!(detail.ends_with("[0]`: expected a string, found a number"), "{detail}");
}

#[test]
fn nothing_overflows_a_small_stack() {
    let run = || {
        let tree =
            json!({"anyOf": [{"type": "integer"}, {"type": "array", "items": {"$ref": "#"}}]});
        assert_eq!(check(&tree, &nest(127, json!(1), None)), Ok(()));
        assert_eq!(check(&tree, &nest(127, json!("1"), None)), Ok(()));
        assert!(
            check(&tree, &nest(127, json!(true), None))
                .unwrap_err()
                .contains("expected an integer or an array")
        );
        let deep = nest(127, json!({"type": "integer"}), Some("items"));
        assert!(
            check(&deep, &nest(127, json!(true), None))
                .unwrap_err()
                .contains("expected an integer")
        );
        let far = chain(5_000, |next| json!({"items": next, "type": "array"}), json!(true));
        assert!(
            check(&far, &nest(127, json!(true), None)).unwrap_err().contains("expected an array")
        );
        for keyword in ["anyOf", "oneOf", "allOf"] {
            for length in [1, 2, 5, 30] {
                let last = json!({"type": "object", "properties": {"a": {"$ref": "#/$defs/0"}}, "unevaluatedProperties": false});
                let schema = chain(length, |next| json!({keyword: [next, false]}), last);
                assert!(check(&schema, &nest(127, json!(1), Some("a"))).is_err());
                let schema = chain(
                    length,
                    |next| json!({keyword: [next, false]}),
                    json!({"type": "array", "items": {"$ref": "#/$defs/0"}}),
                );
                assert!(check(&schema, &nest(127, json!(1), None)).is_err());
            }
        }
    };
    std::thread::Builder::new().stack_size(2 << 20).spawn(run).unwrap().join().unwrap();
}
