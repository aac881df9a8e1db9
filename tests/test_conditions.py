"""Conditions and schemas, through the proxy and the command."""

import json
import unicodedata

import pytest
from support import text, tool

ALLOW = {"name": "*", "action": "allow"}


@pytest.mark.parametrize("action", ["allow", "warn", "block"])
def test_a_look_alike_of_a_computed_name_blocks_the_call_whatever_the_action(project, action):
    condition = "args.f.all(k, args.f[k][args.field] == 'ok')"
    rule = {"name": "send", "action": action, "condition": f"!({condition})" if action == "block" else condition}
    mock = project.guard(project.mock(tools=[tool("send")]), [rule, ALLOW])
    proxy = project.session("mock")
    assert proxy.call("send", {"field": "to", "f": {"a": {"to": "ok", "TO": "bad"}}})["isError"]
    assert mock.calls == []
    assert [record["rule"] for record in project.audit(event="call")] == ["one_reading"]
    honest = {"field": "to", "f": {"a": {"to": "ok"}}, "headers": {"a": 1, "A": 2}}
    assert not proxy.call("send", honest).get("isError")
    assert mock.calls == ["send"]


@pytest.mark.parametrize(
    ("rules", "unlike", "honest"),
    [
        ([{"name": "run", "action": "block", "condition": "args.v == true"}, ALLOW], "true", False),
        ([{"name": "run", "action": "block", "condition": "args.v in ['1']"}, ALLOW], 1, "2"),
        ([{"name": "run", "action": "allow", "condition": "args.v != 'prod'"}], ["prod"], "dev"),
    ],
)
def test_a_value_of_another_type_does_not_get_past_a_comparison(project, rules, unlike, honest):
    mock = project.guard(project.mock(tools=[tool("run")]), rules)
    proxy = project.session("mock")
    assert proxy.call("run", {"v": unlike})["isError"]
    assert mock.calls == []
    assert not proxy.call("run", {"v": honest}).get("isError")


def test_tools_warns_of_a_field_that_the_schema_lacks(project):
    tools = [tool(name, inputSchema={"type": "object", "properties": {name: {}}}) for name in ["force", "forced"]]
    rule = {"name": "*", "action": "block", "condition": "has(args.force) && args.force"}
    project.guard(project.mock(tools=tools), [rule, ALLOW])
    assert project.cli("tools", "mock").stdout.count("warning: a condition reads `force`") == 1
    report = json.loads(project.cli("tools", "mock", "--json").stdout)
    assert {tool["name"]: tool["unknown_fields"] for tool in report["tools"]} == {"force": [], "forced": ["force"]}


def test_a_name_that_serde_json_reserves_is_an_ordinary_argument(project):
    name = "$serde_json::private::RawValue"
    rule = {"name": "run", "action": "allow", "condition": f"args['{name}'] == 'ok'"}
    mock = project.guard(project.mock(tools=[tool("run")]), [rule])
    proxy = project.session("mock")
    assert proxy.call("run", {name: json.dumps({name: "ok"})})["isError"]
    assert mock.calls == []
    assert not proxy.call("run", {name: "ok"}).get("isError")


@pytest.fixture
def tree(project):
    """The folder `docs`, with links that stay in it and links that leave it."""
    docs = project.folder / "docs"
    for folder in ["docs/a/b", "docs-old", "private/deep", "home"]:
        (project.folder / folder).mkdir(parents=True)
    links = {"in": "a/b", "out": "../private/deep", "dangling": "../private/new", "loop": "loop"}
    for name, target in (links | {unicodedata.normalize("NFD", "café"): "../private"}).items():
        (docs / name).symlink_to(target)
    (project.folder / "home/docs").symlink_to(docs)
    return docs


def confined(project, rules, args=(), **transport):
    mock = project.mock(tools=[tool("write")])
    mock.transport |= transport
    mock.transport["args"] += args
    return project.guard(mock, rules)


def passing(proxy, paths):
    return [path for path in paths if not proxy.call("write", {"path": path}).get("isError")]


ONLY_DOCS = [{"name": "write", "action": "allow", "condition": "inside(args.path, 'docs')"}]
NOT_PRIVATE = [{"name": "write", "action": "block", "condition": "inside(args.path, 'private')"}, ALLOW]


@pytest.mark.parametrize("rules", [ONLY_DOCS, NOT_PRIVATE], ids=["allow", "block"])
def test_inside_passes_honest_paths_and_no_way_out(project, tree, rules):
    names = ["", "new/deep.md", "a/../b.md", "./a//b/", "in/x", "../docs/x", "..x", "v1..2", "a b's.md", "100%.md"]
    names += ["a%20b", "$id.tsx", "~$draft.docx", r"a\b", "etc.", "naïve/日本語.md"]
    honest = [f"{tree}/{name}" for name in names]
    honest += ["x.md", ".", "a/../x.md", "~/docs/x", f"{tree.as_uri()}/a%20b", f"file://localhost{tree}/x"]
    ways_out = ["../private/x", "out", "out/new/x", "dangling", "out/../x", "in/../../private/x", "new/../out/x"]
    ways_out += ["loop/x", "%2e%2e/private/x", r"..\private\x", ".$UNSET./private/x", "out./x", "café/x", "x\0"]
    private = project.folder / "private"
    hostile = ways_out + [f"{tree}/{way}" for way in ways_out]
    hostile += [f" {private}/x", f'"{private}/x"', "~/../private/x", "~root/x", "$HOME/x", "C:\\x", "x/" * 3000]
    hostile += [f"{tree.as_uri()}/{way}" for way in ["%2E%2E/private/x", "x#/../../private/x", "a%2Fb/../../private"]]
    hostile += [f"file://elsewhere{tree}/x", "https://files.example/x", "/proc/self/cwd/x"]

    mock = confined(project, rules, cwd="docs")
    proxy = project.session("mock", cwd=tree)
    assert passing(proxy, hostile) == []
    assert mock.calls == []
    assert passing(proxy, honest) == honest


def test_a_sibling_with_the_same_prefix_is_outside(project, tree):
    confined(project, ONLY_DOCS)
    assert passing(project.session("mock"), [f"{tree}-old/x", f"{tree}/x", str(tree.parent)]) == [f"{tree}/x"]


def test_a_relative_path_needs_the_same_answer_from_every_start(project, tree):
    mock = confined(project, ONLY_DOCS, [str(tree)])
    proxy = project.session("mock", cwd=project.folder / "private")
    refusal = text(proxy.call("write", {"path": "payroll.md"}))
    assert "send an absolute path" in refusal
    assert "payroll" not in refusal
    assert mock.calls == []
    assert passing(proxy, ["../docs/x.md", f"{tree}/x.md"]) == ["../docs/x.md", f"{tree}/x.md"]


@pytest.mark.parametrize(
    ("weak", "sound", "function"),
    [
        ("args.path.startsWith('/srv/')", "inside(args.path, '/srv')", "`inside("),
        ("args.url.contains('example.com')", "url(args.url).host == 'example.com'", "`url("),
        ("args.sql.startsWith('SELECT')", "readOnlySql(args.sql)", "`readOnlySql("),
    ],
)
def test_check_names_the_function_for_a_test_of_plain_text(project, weak, sound, function):
    for condition, count in [(weak, 1), (sound, 0)]:
        project.guard(project.mock(), [{"name": "run", "action": "allow", "condition": condition}])
        done = project.cli("check")
        assert done.returncode == 0
        assert (done.stdout + done.stderr).count(function) == count
