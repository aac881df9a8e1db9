//! Conditions: what they mean, how they fail, and what they may cost.
#![cfg(test)]

mod support;

use moorline_eval::{Arguments, Condition};
use serde_json::{Value, json};
use support::{NO_TOOL, evaluate};

#[test]
fn standard_cel_and_the_extensions_evaluate() {
    let arguments = json!({
        "sql": "SELECT é", "n": 10, "whole": 5.0, "price": 2.5, "big": u64::MAX, "none": null, "flag": true, "a-b": 1,
        "tags": ["x", "y"], "rows": [{"id": 1}, {"id": 2}], "map": {"b": 2, "a": 1}, "when": "2026-03-01T10:00:00Z",
    });
    for source in [
        "args.sql.startsWith('SELECT') && args.sql.endsWith('é') && args.sql.contains('LEC')",
        r"args.sql.matches('(?i)^select\\b') && matches(args.sql, r'^\w+ ') && args.sql.matches('^' + 'S')",
        "size(args.sql) == 8 && args.tags.size() == 2 && size(args.map) == 2 && size(b'ab') == 2",
        "args.n + 1 == 11 && args.n / 4 == 2 && args.n % 3 == 1 && -args.n < 0 && args.whole % 2 == 1",
        "args.n == 10.0 && args.n > 9.5 && args.price < 3 && args.n in [10.0] && [args.n] == [10.0] && args.n == 10u",
        "args.n * 1.5 == 15 && args.price * 2 == 5 && args.big > args.n && args.big > 0.5",
        "args.none == null && args.sql != null && args.flag && 'a' < 'b' && b'a' < b'b'",
        "has(args.none) && !has(args.absent) && 'n' in args && has(args.map.a)",
        "args['a-b'] == 1 && args.`a-b` == 1 && args.rows[1].id == 2 && {1: 'a'}[1u] == 'a' && args.map == {'a': 1.0, 'b': 2}",
        "'x' in args.tags && args.tags.contains('y') && args.contains('n') && args.tags + ['z'] == ['x', 'y', 'z']",
        "args.rows.all(r, r.id > 0) && args.rows.exists(r, r.id == 2) && args.rows.exists_one(r, r.id < 2)",
        "args.rows.map(r, r.id) == [1, 2] && args.rows.filter(r, r.id > 1).size() == 1",
        "args.rows.map(r, r.id > 1, r.id * 2) == [4] && args.map.map(k, k) == ['a', 'b']",
        "args.rows.all(r, args.tags.all(args, args != string(r.id))) && args.rows.reduce(sum, r, 0, sum + r.id) == 3",
        "(args.absent || true) && !(args.absent && false) && [0, 1].exists(x, 1 / x == 1)",
        "(args.n > 5 ? 'big' : args.absent) == 'big' // a comment\n",
        "type(args.n) == int && type(args.tags) == list && type(args.none) == null_type && type(args.price) == double",
        "int('5') == 5 && string(args.n) == '10' && double(args.n) == 10.0 && bool('true') && dyn(1) == uint(1)",
        "timestamp(args.when) + duration('1h') > timestamp(args.when) && timestamp(args.when).getHours('+01:00') == 11",
        "args.sql.lowerAscii().split(' ')[0] == 'select' && ' a '.trim().upperAscii() == 'A' && args.tags.join('-') == 'x-y'",
        "args.sql.replace('é', 'e').substring(7) == 'e' && args.sql.indexOf('L') == 2 && '%d'.format([1]) == '1'",
        "[2, 1, 2].distinct().sort() == [1, 2] && [[1], [2]].flatten().reverse().slice(0, 1) == [2] && [3, 1].min() == 1",
        "math.greatest(1, args.price, 2) == 2.5 && math.least([1, 2]) == 1 && math.ceil(args.n) == 10 && math.abs(-1) == 1",
        "(args.rows + args.rows).distinct().map(r, r.id) == [1, 2] && [args.rows].flatten().reverse()[0] == {'id': 2}",
        "'%s %s'.format([args.tags, args.map]) == '%s %s'.format([['x', 'y'], {'a': 1, 'b': 2}]) && args.tags.sort().size() == 2",
        "lists.range(2) == [0, 1] && base64.decode(base64.encode(bytes('a'))) == b'a'",
    ] {
        assert_eq!(evaluate(source, &arguments), Ok(true), "{source}");
        assert_eq!(evaluate(&format!("!({source})"), &arguments), Ok(false), "{source}");
    }
}

#[test]
fn load_errors_point_at_the_mistake() {
    for (source, message, help, at) in [
        (
            "'é' == args.startswith.startswith('a')",
            "unknown function `startswith`",
            "`startsWith`",
            "startswith",
        ),
        ("len(args.a) > 1", "unknown function", "`size`", "len"),
        ("math.flor(1.5) > 1", "unknown function `math.flor`", "`math.floor`", "flor"),
        ("args.a.startsWith()", "not called this way", "`a.startsWith(b)`", "startsWith"),
        ("contains(args.a, 'b')", "not called this way", "`a.contains(b)`", "contains"),
        ("args.a.all(x > 1)", "unknown variable `x`", "`args.x`", "x"),
        ("args.a.all(true)", "not called this way", "list.all(item", "all"),
        ("arg.x == 1", "unknown variable `arg`", "`args`", "arg"),
        ("args.a.all(x, x > 0) && y", "unknown variable `y`", "`args.y`", "y"),
        ("args.a == True", "unknown variable", "`true`", "True"),
        ("args.a == 'é' &&\n  args.b = 1", "syntax error", "`==`", "="),
        ("args.a and args.b", "syntax error", "`&&`", "and"),
        ("args.a ==", "syntax error", "", "=="),
        ("args.a == é", "syntax error", "", "é"),
        ("args.a.matches('a(')", "unclosed group", "", "'a('"),
        ("args.a.matches(r'(?!a)')", "no lookarounds", "", "r'(?!a)'"),
        ("args.a.matches('(a{999}){9999}')", "too big", "", "'(a{999}){9999}'"),
    ] {
        let error = Condition::compile(source).unwrap_err();
        assert!(error.message.contains(message), "{source}: {error:?}");
        assert!(error.help.as_deref().unwrap_or_default().contains(help), "{source}: {error:?}");
        assert_eq!(
            error.span.clone().and_then(|span| source.get(span)),
            Some(at),
            "{source}: {error:?}"
        );
    }
    for source in [
        "",
        " // nothing",
        "has(args)",
        "has(args['a'])",
        "Message{a: 1}",
        "args.?a",
        "_(1)",
        r"'\d'",
    ] {
        assert!(Condition::compile(source).is_err(), "{source}");
    }
}

#[test]
fn errors_have_no_argument_values() {
    let arguments =
        json!({"s": "SECRET(", "n": 7_777_777, "list": ["SECRET"], "map": {"SECRET": 1}});
    for (source, expected) in [
        ("args.absent == 1", "no such key: `absent`"),
        ("args.map[args.s] == 1", "no such key"),
        ("args.list[args.n] == 1", "out of range"),
        ("args.s.field == 1", "string has no field `field`"),
        ("args.s > args.n", "`>` does not apply to string and int"),
        ("args.s + args.n == 1", "`+` does not apply to string and int"),
        ("args.list.startsWith('a')", "does not apply to list"),
        ("args.list.contains('S')", "write `x in y`"),
        ("args.list.matches('a')", "does not apply to list"),
        ("args.list in {'a': 1}", "cannot be a key"),
        ("int(args.s) == 1", "`int` failed"),
        ("timestamp(args.s) == 1", "`timestamp` failed"),
        ("args.n * args.n * args.n == 1", "`*` failed"),
        ("args.n / 0 == 1", "division by zero"),
        ("'a'.matches(args.s)", "invalid"),
        ("args.s.all(c, true)", "needs a list"),
        ("args.s", "expected a bool"),
        ("args.s || false", "expected a bool"),
    ] {
        let error = evaluate(source, &arguments).unwrap_err();
        assert!(
            error.contains(expected) && !error.contains("SECRET") && !error.contains("777"),
            "{source}: {error}"
        );
    }
}

#[test]
fn comparing_unlike_types_is_an_error() {
    for (source, unlike, equal, different) in [
        ("args.v == true", json!("true"), json!(true), json!(false)),
        ("!(args.v != 'prod')", json!(["prod"]), json!("prod"), json!("dev")),
        ("args.v == 1", json!(true), json!(1.0), json!(1.5)),
        ("args.v == 'a'", json!({}), json!("a"), json!(null)),
        ("args.v == []", json!({}), json!([]), json!([1])),
        ("args.v in ['1']", json!(1), json!("1"), json!(null)),
        ("args.v in ['1', 2, null]", json!(1), json!(2), json!(null)),
        ("'a' in args.v", json!([["a"], "b"]), json!([1, "a"]), json!(["b", null])),
        ("args.v in {'1': 0}", json!(1), json!("1"), json!("2")),
        ("args.v in args", json!(1), json!("v"), json!("w")),
        ("args.v == [0, [1]]", json!([7, ["1"], 2]), json!([0, [1]]), json!([0, [null]])),
        ("args.v == {'a': {'b': 1}}", json!({"a": {"b": "1"}}), json!({"a": {"b": 1}}), json!({})),
    ] {
        let error = evaluate(source, &json!({"v": unlike})).unwrap_err();
        assert!(error.contains("cannot be compared"), "{source}: {error}");
        assert_eq!(evaluate(source, &json!({"v": equal})), Ok(true), "{source}");
        let is_listed = source.contains("null") && different.is_null();
        assert_eq!(evaluate(source, &json!({"v": different})), Ok(is_listed), "{source}");
    }
}

#[test]
fn any_json_text_is_read_as_it_is() {
    let arguments = Arguments::new(
        r#" { "$serde_json::private::RawValue" : "[1]", "\u0061" : "\ud83d\ude00\ud83d\n\"\\",
            "huge": -1e999, "long": 123456789012345678901234567890, "": [ ] } "#,
    );
    let source = r#"args['$serde_json::private::RawValue'] == '[1]' && args.a == '😀\ufffd\n"\\'
        && args.huge < -1e300 && args.long > 1e29 && args[''] == []"#;
    assert_eq!(Condition::compile(source).unwrap().evaluate_with(&arguments, &NO_TOOL), Ok(true));
    for json in ["", "{", r#"{"a":1,"\u0061":2}"#, &("[".repeat(513) + &"]".repeat(513))] {
        let error = Condition::compile("true")
            .unwrap()
            .evaluate_with(&Arguments::new(json), &NO_TOOL)
            .unwrap_err();
        assert!(error.to_string().contains("cannot be read"), "{json}: {error}");
    }
}

#[test]
fn fields_that_a_schema_lacks_are_found() {
    let row = json!({"properties": {"id": {}}});
    let schema = json!({"$defs": {"row": row}, "allOf": [{"properties": {"force": {}}}], "properties": {
        "rows": {"items": {"$ref": "#/$defs/row"}}, "one": {"anyOf": [row, {"type": "null"}]},
        "byName": {"additionalProperties": row}, "free": {"type": "object"},
    }});
    let missing = |source: &str, schema: &Value| {
        Vec::from_iter(Condition::compile(source).unwrap().fields_missing_from(&schema.to_string()))
    };
    let known = "args.force && args.rows.all(r, r.id > args.rows[0].id) && args.one == {'id': 1} \
        && args.byName.all(k, args.byName[k].id > args.byName.x.id) && args.free.any.thing";
    assert_eq!(missing(known, &schema), [""; 0]);
    let unknown = "has(args.forse) && args.rows.all(r, r.force) && 'ID' in args.one \
        && args.byName[args.nope.deeper].di";
    assert_eq!(missing(unknown, &schema), ["byName.*.di", "forse", "nope", "one.ID", "rows.force"]);
    assert_eq!(missing(unknown, &json!({"type": "object"})), [""; 0]);
}

#[test]
fn no_condition_overflows_a_small_stack() {
    let shapes = [
        ("(", ")"),
        ("[", "]"),
        ("{1:", "}"),
        ("dyn(", ")"),
        ("!-", ""),
        ("", "+1"),
        ("", ".a"),
        ("", "[0]"),
        ("", ".trim()"),
        ("", ".map(x,[[x]])"),
        ("[1].all(x,", ")"),
        ("true&&false?1:", ""),
        ("", "&&true"),
        ("(", "+1+1+1+1+1+1+1+1)"),
        ("false||true&&1==1+1*-dyn(", ")"),
        ("(", ""),
        ("", ")"),
    ];
    let check = move || {
        let nested = |depth| (0..depth).fold(json!(1), |inner, _| json!([inner]));
        let deep = "[".repeat(511) + "1" + &"]".repeat(511);
        for (before, after) in shapes {
            for count in [1, 8, 14, 16, 30, 32, 42, 63, 127, 128, 1_000, 30_000] {
                let source = format!("{}args{}", before.repeat(count), after.repeat(count));
                match Condition::compile(&source) {
                    Ok(condition) => {
                        drop(condition.evaluate_with(&Arguments::new(&deep), &NO_TOOL))
                    }
                    Err(error) => assert!(
                        count > 8 || error.message.contains("syntax"),
                        "{source}: {error:?}"
                    ),
                }
            }
        }
        assert_eq!(evaluate("args + args == args + args", &nested(127)), Ok(true));
        assert_eq!(evaluate(&vec!["args.a == 1"; 10_000].join(" && "), &json!({"a": 1})), Ok(true));
    };
    std::thread::Builder::new().stack_size(2 << 20).spawn(check).unwrap().join().unwrap();
}

#[test]
fn costly_conditions_are_refused() {
    let arguments = json!({"items": Vec::from_iter(0..3_000), "text": "a".repeat(50_000), "pattern": "(.{999}){999}"});
    let doubled =
        |step: &str| format!("[args.items]{}.size() > 0", format!(".map(x, {step})").repeat(30));
    for source in [
        "args.items.all(a, args.items.all(b, a + b >= 0))",
        "args.items.all(a, args.items.all(b, true)) || true",
        "args.items.exists(a, args.items.exists(b, b.absent) || a == 2999)",
        "args.items.all(a, a in args.items)",
        "args.items.all(a, args.items == args.items)",
        "args.items.all(a, !args.text.contains('b'))",
        "args.items.all(a, !args.text.matches('b'))",
        "args.items.all(a, args.text + 'b' != '')",
        "args.items.all(a, !'x'.matches(string(a)))",
        "args.text.replace('a', args.text) != ''",
        "args.text.split('').join(args.text) != ''",
        "args.text.indexOf(args.text.substring(25000) + 'b') < 0",
        "lists.range(50000).distinct() != []",
        "args.items.reduce(all, a, [], [all]) != []",
        "args.text.matches(args.pattern) || true",
        &doubled("x + x"),
        &doubled("[x, x]").replace(".size() > 0", ".all(x, x == x)"),
    ] {
        assert!(
            evaluate(source, &arguments).is_err_and(|error| error.contains("too costly")),
            "{source}"
        );
    }
}

#[test]
fn linear_conditions_over_big_arguments_evaluate() {
    let paths = Vec::from_iter((0..100_000).map(|index| format!("/srv/data/{index}.txt")));
    let sizes = Value::from_iter((0..20_000).map(|index| (index.to_string(), 1)));
    let arguments = Arguments::new(
        &json!({"text": "lorem é ".repeat(600_000), "paths": paths, "root": "^/srv/", "sizes": sizes}).to_string(),
    );
    for source in [
        r"!args.text.matches(r'(?i)\b(drop|delete)\s+\w+') && !args.text.lowerAscii().contains('drop') && size(args.text) > 0",
        r"args.paths.all(p, p.startsWith('/srv/') && !p.contains('..') && p.matches(r'^[\w/]+\.txt$'))",
        "args.paths.all(p, p.matches(args.root) && size(args.paths) > 1 && !(p.lowerAscii() in ['a', 'b', 'c']))",
        "args.sizes.all(k, args.sizes[k] == 1 && k != 'x') && args.paths.all(p, args.text.startsWith('lorem'))",
        "args.paths.filter(p, p != '').map(p, p + '~').size() == 100000 && !('x' in args.paths)",
    ] {
        assert_eq!(
            Condition::compile(source).unwrap().evaluate_with(&arguments, &NO_TOOL),
            Ok(true),
            "{source}"
        );
    }
}
