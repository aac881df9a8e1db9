"""Conditions and schemas, through the proxy and the command."""

import json

import pytest
from support import tool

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
