//! Loading a policy, its tool rules and its warnings.
#![cfg(test)]

use std::path::Path;

use moorline_core::origin::ServerPaths;
use moorline_core::policy::{Action, Argument, Binding, Policy, Rules, Verdict};
use moorline_eval::Facts;
use serde_json::json;

fn decide(rules: &Rules, tool: &str, arguments: &str, default: Action) -> Verdict {
    let facts = Facts { tool: None, paths: &ServerPaths::remote("/".into()) };
    rules.decide(tool, arguments, &facts, default).0
}

fn load(source: &str) -> moorline_core::Result<Policy> {
    Policy::parse(source, Path::new("/srv/policy.yaml"))
}

fn server(entry: &str) -> String {
    format!("version: 2.0\nservers:\n  db: {entry}\n")
}

fn mistakes(source: &str) -> String {
    match load(source) {
        Err(moorline_core::Error::PolicyValidation(message)) => message,
        other => panic!("{source} gave {other:?}"),
    }
}

#[test]
fn the_manuals_example_loads_and_fits_the_schema() {
    let manual = include_str!("../../../docs/policy.md");
    let example = manual.split("```yaml\n").nth(1).unwrap().split("```").next().unwrap();
    assert_eq!(load(example).unwrap().entries.len(), 2);

    let schema = jsonschema::validator_for(&moorline_core::policy::json_schema()).unwrap();
    let fits = |source: &str| schema.is_valid(&serde_saphyr::from_str(source).unwrap());
    assert!(fits(example));
    assert!(fits(&server("{transport: {type: stdio, args: [8080, true], env: {N: 1}}}")));
    assert!(!fits(&example.replace("condition:", "conditon:")));
    assert!(!fits(&example.replace("action: allow", "action: permit")));
}

#[test]
fn a_deconvolute_policy_with_nulls_and_anchors_loads() {
    let policy = load(
        r#"
version: "2.0"
default_action: "warn"
servers:
  a:
    version: null
    transport: {type: "stdio", command: null}
    tools: &rules
      - {name: "*", action: "allow", condition: "", reason: ~}
  b: {tools: *rules, transport: {type: sse}}
  c:
"#,
    )
    .unwrap();
    assert_eq!(policy.default_action, Action::Warn);
    assert_eq!(decide(&policy.entries["b"].rules, "x", "{}", Action::Block).action, Action::Allow);
    assert!(load("version: \"2.0\"").unwrap().entries.is_empty());
}

#[test]
fn arguments_that_look_like_numbers_keep_their_spelling() {
    let source = format!(
        "\u{feff}# é\r\n{}",
        server("{transport: {type: stdio, args: [8080, 1.10, 0x10, 007, 1e3, true, no, ~, '1']}}")
    );
    let policy = load(&source).unwrap();
    let Some(Binding::Stdio(stdio)) = &policy.entries["db"].transport else { panic!() };
    let spelled = stdio
        .args
        .iter()
        .flatten()
        .map(|arg| if let Argument::Exact(text) = arg { text } else { "?" });
    assert_eq!(
        spelled.collect::<Vec<_>>(),
        ["8080", "1.10", "0x10", "007", "1e3", "true", "no", "~", "1"]
    );
}

#[test]
fn a_mistake_is_underlined_with_its_fix() {
    assert_eq!(
        mistakes("version: 2.0\ndefault_action: alow\n"),
        "unknown action `alow`
 --> /srv/policy.yaml:2:17
  |
2 | default_action: alow
  |                 ^^^^
  = help: did you mean `allow`?"
    );
}

#[test]
fn no_typo_loads() {
    for (entry, words) in [
        ("{transprt: {type: stdio}}", "did you mean `transport`?"),
        ("{transport: {type: stdio, comand: x}}", "did you mean `command`?"),
        ("{transport: {command: x}}", "`type` is missing"),
        ("{transport: {type: streamable}}", "unknown transport type"),
        (
            "{transport: {type: stdio, url: 'https://a.test'}}",
            "`url` is not a key of `type: stdio`",
        ),
        ("{transport: {type: http, pin_files: [a]}}", "`pin_files` is not a key of `type: http`"),
        ("{transport: {type: stdio, args: a b}}", "expected a list in `args`"),
        ("{transport: [stdio]}", "expected a mapping in `transport`"),
        ("{transport: {type: stdio, args: [{matches: '('}]}}", "bad regular expression"),
        ("{transport: {type: stdio, args: [{matches: 'a)|(b'}]}}", "bad regular expression"),
        ("{transport: {type: stdio, args: [{match: a}]}}", "matches"),
        ("{transport: {type: stdio, env: {A: '${env:B}'}}}", "write a variable as ${NAME}"),
        ("{transport: {type: http, url: 'a.test/mcp'}}", "bad URL"),
        ("{transport: {type: http, url: 'https://u@a.test'}}", "user-info"),
        ("{transport: {type: http, url: 'https://a.test/${X}'}}", "does not expand here"),
        ("{transport: {type: http, pin_dns: no}}", "write true or false"),
        ("{transport: {type: http, headers: {Host: a}}}", "sets this header itself"),
        ("{transport: {type: http, allow_addresses: [lan]}}", "bad address `lan`"),
        ("{transport: {type: http, pin_spki: []}}", "`pin_spki` is empty"),
        ("{transport: {type: http, pin_spki: [sha256/AAAA]}}", "bad key pin"),
        ("{transport: {type: http, client_cert: a.pem}}", "go together"),
        ("{transport: {type: http, url: 'http://a.test', on_pin_lost: repin}}", "needs https"),
        ("{version: 'newer than 2'}", "bad version range"),
        ("{tools: [], tools: []}", "keep one of the two"),
        ("{tools: [{name: a}]}", "`action` is missing"),
        ("{tools: [{name: *, action: allow}]}", "quote a value that starts with *"),
        ("{tools: [{name: a, action: allow, conditon: x}]}", "did you mean `condition`?"),
        (
            "{tools: [{name: a, action: allow, condition: \"args.a.startswith('x')\"}]}",
            "startsWith",
        ),
    ] {
        let message = mistakes(&server(entry));
        assert!(
            message.contains(words) && message.contains("policy.yaml:3:"),
            "{entry}\n{message}"
        );
    }
    assert!(mistakes("servers: {}").contains("add `version: \"2.0\"`"));
    assert!(mistakes("version: 3.0").contains("unknown policy format `3.0`"));
    assert!(mistakes("version: 2.0\n---\nversion: 2.0\n").contains("policy.yaml:"));
}

#[test]
fn mistakes_of_one_kind_are_reported_together() {
    assert_eq!(
        mistakes(&server("{tool: [], transport: {type: stdio, arg: []}}")).matches("help:").count(),
        2
    );
    assert_eq!(
        mistakes(&server("{on_new_tool: ok, tools: [{name: a, action: deny}]}"))
            .matches("help:")
            .count(),
        2
    );
}

#[test]
fn a_quoted_line_shows_no_secret() {
    for entry in [
        "{transport: {type: http, heders: {Authorization: Bearer hunter2}}}",
        "{transport: {type: stdio, env: {KEY: \"hunter2}}}",
        "{transport: {type: stdio, args: [--token, hunter2], url: x}}",
        "{transport: {type: sse, url: 'https://me:hunter2@a.test/?key=hunter2'}}",
        "{transport: {type: sse, headers: hunter2}}",
        "{transport: {type: sse, oauth: {client_secret: hunter2}}}",
        "{transport: {type: stdio, env: {ANY: hunter2}, args: [-u, me, -p, hunter], url: x}}",
        "{transport: {type: stdio, env: {ANY=hunter2: x}}}",
        "{transport: {type: stdio, command: srv --pwd hunter, args: [me/hunter@db], url: x}}",
        r#"{"transport":{"type":"stdio","env":{"KEY":"hunter"},"url":"x"}}"#,
        "\n    transport:\n      type: stdio\n      args:\n        - --pwd\n        - \"hunter, hunter\" x",
        "\n    transport:\n      type: stdio\n      env:\n        - ANY=hunter",
    ] {
        assert!(!mistakes(&server(entry)).contains("hunter"), "{}", mistakes(&server(entry)));
    }
}

#[test]
fn a_quoted_line_shows_all_that_is_no_secret() {
    let path = "/home/me/Projects2026ClientWork/server/index.js";
    for line in [
        format!("args: [{path}, --port, 80]]"),
        format!("args: [--root={path}, '@acme/server@1.2.3']]"),
        format!("comand: {path}"),
        format!("args: [\"startsWith('{path}')\"]]"),
        format!("args: [/Library/Application Support{path}]]"),
        "cwd: [build/Projects2026ClientWork]".to_owned(),
        format!("folder: {path}"),
        format!("env: {{ROOT: {path}, LEVEL: debug, KEY: '${{KEY}}'}}}}"),
        r"pin_files: ['C:\Users\me\Projects2026ClientWork\server.py']]".to_owned(),
        format!("args:\n        - \"{path}\" x"),
    ] {
        let message =
            mistakes(&server(&format!("\n    transport:\n      type: stdio\n      {line}")));
        assert!(message.contains(line.lines().last().unwrap()), "{message}");
    }
}

#[test]
fn a_warning_does_not_take_a_secret_for_a_package() {
    let entry = "{transport: {type: stdio, command: npx, args: [--token, hunter2, server]}}";
    let warnings = load(&server(entry)).unwrap().warnings();
    assert!(warnings[0].message.starts_with("the package `server` has no version"), "{warnings:?}");
}

#[test]
fn bombs_are_refused() {
    let levels = (1..30).map(|n| format!("a{n}: &a{n} [*a{0}, *a{0}, *a{0}]\n", n - 1));
    mistakes(&format!("version: 2.0\na0: &a0 [x]\n{}", levels.collect::<String>()));
    mistakes(&server(&"[".repeat(100_000)));
}

#[test]
fn the_first_match_wins_and_an_error_never_grants() {
    let policy = load(&server(
        r#"
    tools:
      - {name: "Read_*_v*", action: allow}
      - {name: "a.c", action: warn}
      - {name: write, action: block, condition: "args.path == '/etc'"}
      - {name: write, action: allow}
      - {name: query, action: allow, condition: "args.n + 1 < 10"}
      - {name: "drop*", action: block}
      - {name: drop_all, action: allow}"#,
    ))
    .unwrap();
    let rules = &policy.entries["db"].rules;
    for (tool, arguments, action) in [
        ("READ_file_v2", json!({}), Action::Allow),
        ("read_v", json!({}), Action::Block),
        ("a.c", json!({}), Action::Warn),
        ("abc", json!({}), Action::Block),
        ("write", json!({"path": "/tmp"}), Action::Allow),
        ("write", json!({"path": "/etc"}), Action::Block),
        ("write", json!({}), Action::Block),
        ("query", json!({"n": 1}), Action::Allow),
        ("query", json!({"n": "1"}), Action::Block),
        ("drop_all", json!({}), Action::Block),
    ] {
        assert_eq!(
            decide(rules, tool, &arguments.to_string(), Action::Block).action,
            action,
            "{tool} {arguments}"
        );
    }
    assert!(decide(rules, "write", "{}", Action::Allow).reason.contains("has()"));
    let listed = ["write", "query", "drop_all", "other"]
        .map(|tool| rules.at_best(tool, Action::Block).action);
    assert_eq!(listed, [Action::Allow, Action::Allow, Action::Block, Action::Block]);
}

#[test]
fn weak_bindings_and_unreachable_rules_are_warned_of() {
    let stdio = |keys: &str| format!("{{transport: {{type: stdio, {keys}}}}}");
    let http = |keys: &str| format!("{{transport: {{type: http, {keys}}}}}");
    let rules = |rules: &str| {
        format!("{{transport: {{type: stdio, command: a, args: []}}, tools: [{rules}]}}")
    };
    for (entry, warning) in [
        ("{}".to_owned(), Some("no `transport`")),
        (stdio("args: []"), Some("no `command`")),
        (stdio("command: a"), Some("no `args`")),
        (stdio("command: npx, args: [-y, '@acme/db']"), Some("`@acme/db` has no version")),
        (stdio("command: /bin/npx, args: [db@latest]"), Some("has no version")),
        (stdio("command: npx, args: [-y, '@acme/db@1.2.3', /srv]"), None),
        (stdio("command: uvx, args: [--python, '3.12', db]"), Some("`db` has no version")),
        (stdio("command: uvx, args: [--from, db==1.0, db]"), None),
        (stdio("command: node, args: [build/db.js]"), Some("no `cwd`")),
        (stdio("command: node, args: [build/db.js], cwd: ."), None),
        (http(""), Some("no `url`")),
        (http("url: 'http://a.test'"), Some("plain http")),
        (http("url: 'http://localhost:8000'"), None),
        (
            rules("{name: 'a*', action: block}, {name: 'AB*', action: allow}"),
            Some("`AB*` is unreachable"),
        ),
        (rules("{name: a, action: block, condition: args.x}, {name: a, action: allow}"), None),
        (rules("{name: 'ab*', action: block}, {name: 'a*', action: allow}"), None),
    ] {
        let warnings = load(&server(&entry)).unwrap().warnings();
        assert_eq!(warnings.len(), usize::from(warning.is_some()), "{entry}: {warnings:?}");
        assert!(
            warnings.iter().zip(warning).all(|(found, words)| found.message.contains(words)),
            "{warnings:?}"
        );
    }
}

#[test]
fn mistakes_in_limits_modes_and_item_rules_are_load_errors() {
    for (keys, words) in [
        ("tools: [{name: a, action: allow, limit: 10}]", "bad limit"),
        ("tools: [{name: a, action: allow, limit: 0/minute}]", "bad limit"),
        ("tools: [{name: a, action: allow, limit: 10/week}]", "bad limit"),
        ("tools: [{name: a, action: block, limit: 1/day}]", "no use for `limit`"),
        ("on_poisoning: ask", "only for rules"),
        ("elicitation: ask", "only for rules"),
        ("on_secret: trim", "unknown action"),
        ("mode: watch", "unknown mode"),
        ("resources: [{name: a, action: allow}]", "give it a `uri`"),
        ("resources: [{uri: 'file:///../a', action: allow}]", "bad URI"),
        ("prompts: [{action: allow}]", "give it a `name`"),
        ("roots: docs", "expected a list"),
    ] {
        let source = format!("version: '2.0'\nservers: {{s: {{{keys}}}}}");
        let error = Policy::parse(&source, Path::new("/policy.yaml")).unwrap_err();
        assert!(error.message().contains(words), "{keys}: {error}");
    }
}
