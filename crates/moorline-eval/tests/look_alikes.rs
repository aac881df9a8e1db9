//! Names in the arguments that differ only in case from one that a condition reads.
#![cfg(test)]

mod support;

use moorline_eval::{Arguments, Condition, EvaluationError};

fn evaluate(source: &str, json: &str) -> Result<bool, EvaluationError> {
    Condition::compile(source).unwrap().evaluate_with(&Arguments::new(json), &support::NO_TOOL)
}

/// Each reads `to` in the object `args.f.a`, or would but for a short circuit.
const READS: [&str; 24] = [
    "args.f.a.to == 'ok'",
    "args['f']['a']['to'] == 'ok'",
    "has(args.f.a.to)",
    "'to' in args.f.a",
    "args.f.all(k, args.f[k].to == 'ok')",
    "args.f.map(k, args.f[k]).exists(it, it.to == 'ok')",
    "args.f.reduce(all, k, [], all + [args.f[k]])[0].to == 'ok'",
    "args.f['' + 'a']['t' + 'o'] == 'ok'",
    "args.f.a[args.name] == 'ok'",
    "args.name in args.f.a",
    "['to'].all(k, args.f.a[k] == 'ok')",
    "{'x': args.f[args.key]}.x.to == 'ok'",
    "([args.f[args.key]] + []).reverse()[0][args.name] == 'ok'",
    "args.f[args.key].contains('to')",
    "args.f.a == {'to': 'ok'}",
    "args.f in [{'a': {'to': 'ok'}}]",
    "args.f.a == args.other",
    "args.other == args.f.a",
    "args.f.a.exists_one(k, k == 'to')",
    "args.f.a.all(k, k in ['to', 'cc'])",
    "args.f.a.map(k, k.trim()).all(k, k in {'to': 1})",
    "args.f.a.all(k, k.startsWith('t'))",
    "args.name == 'to' || args.f[args.key].to == 'ok'",
    "args.name == 'to' ? true : args.f.all(k, args.f[k] == {'to': 'ok'})",
];

fn arguments(members: &str) -> String {
    format!(r#"{{"f": {{"a": {{{members}}}}}, "name": "to", "key": "a", "other": {{"to": "ok"}}}}"#)
}

#[test]
fn a_look_alike_is_found_however_the_name_is_read() {
    let padding: String = (0..40).map(|index| format!(r#""t{index}": 0, "#)).collect();
    for source in READS {
        assert_eq!(evaluate(source, &arguments(r#""to": "ok""#)), Ok(true), "{source}");
        for members in [r#""to": "ok", "TO": "bad""#, r#""T\u006f": "bad""#] {
            for members in [members.to_owned(), format!("{padding}{members}")] {
                // Unlike other errors, this one is not outweighed.
                let outcome = evaluate(&format!("({source}) || true"), &arguments(&members));
                assert!(
                    matches!(outcome, Err(EvaluationError::LookAlike(_))),
                    "{source} on {members}: {outcome:?}"
                );
            }
        }
    }
}

#[test]
fn case_is_folded_as_unicode_does() {
    for source in ["args.f.all(k, !has(args.f[k].risk))", "!(('ri' + 'sk') in args.f.a)"] {
        assert_eq!(evaluate(source, &arguments(r#""rísk": 1"#)), Ok(true));
        for name in ["riſk", r"ris\u212a", "rİsk"] {
            let outcome = evaluate(source, &arguments(&format!(r#""{name}": 1"#)));
            assert!(matches!(outcome, Err(EvaluationError::LookAlike(_))), "{source} on {name}");
        }
    }
}

#[test]
fn names_that_no_condition_reads_may_look_alike() {
    let json =
        r#"{"url": "x", "env": "PROD", "headers": {"a": 1, "A": 2, "URL": 3}, "-i": 1, "-I": 2}"#;
    for source in [
        "args.url == 'x'",
        "args.env != 'prod' && !(args.env in {'prod': 1}) && !args.env.startsWith('p')",
        "size(args.headers) == 3 && args.headers != {} && !has(args.headers.cookie)",
        "args.headers.all(k, k != 'cookie')",
        "args.headers.all(k, k in ['a', 'A', 'URL'])",
        "args['-i'] == 1 && args['-I'] == 2",
    ] {
        assert_eq!(evaluate(source, json), Ok(true), "{source}");
    }
}

#[test]
fn spelling_a_name_elsewhere_does_not_excuse_a_look_alike() {
    let source = "args.to == 'ok' && !has(args.x.TO)";
    assert_eq!(evaluate(source, r#"{"to": "ok", "x": {}}"#), Ok(true));
    let outcome = evaluate(source, r#"{"to": "ok", "TO": "bad", "x": {}}"#);
    assert!(matches!(outcome, Err(EvaluationError::LookAlike(_))));
}

#[test]
fn the_error_shows_only_a_name_that_the_condition_spells() {
    let json = r#"{"f": {"secret": 1, "SECRET": 2}}"#;
    let error = evaluate("args.f.all(k, args.f[k] > 0)", json).unwrap_err().to_string();
    assert_eq!(error, "an argument differs only in case from a name that a condition reads");
    let error = evaluate("args.f.secret > 0", json).unwrap_err().to_string();
    assert_eq!(error, "an argument differs only in case from `secret`, which a condition reads");
}
