"""What passes between a host and a stdio server, and what does not."""

import json
import subprocess

import pytest
from support import BINARY, CLIENT_INFO, text, tool, wait_for

RULES = [
    {"name": "query", "action": "allow", "condition": "args.sql.startsWith('SELECT')"},
    {"name": "ec*", "action": "warn"},
    {"name": "*", "action": "block", "reason": "Read only"},
]


@pytest.fixture
def mock(project):
    return project.guard(project.mock(tools=[tool("query"), tool("echo"), tool("drop")]), RULES)


@pytest.mark.parametrize("stateless", [False, True])
def test_rules_filter_the_list_and_block_calls(project, mock, stateless):
    proxy = project.session("mock", stateless=stateless)
    assert proxy.tools() == ["query", "echo"]
    for name, arguments in [("query", {"sql": "DROP"}), ("query", {}), ("drop", {}), ("DROP", {})]:
        result = proxy.call(name, arguments)
        assert result["isError"]
        assert "Read only" in text(result)
        assert ("resultType" in result) == stateless
    assert mock.calls == []
    assert not proxy.call("query", {"sql": "SELECT 1"}).get("isError")
    assert not proxy.call("echo").get("isError")
    assert mock.calls == ["query", "echo"]
    assert [record["verdict"] for record in project.audit(event="call")] == ["block"] * 4 + ["allow", "warn"]


@pytest.mark.parametrize(
    "line",
    [
        '{"jsonrpc":"2.0","id":9,"method":"tools/call","params":{"name":"echo","name":"drop"}}',
        '{"jsonrpc":"2.0","id":9,"method":"tools/call","params":{"name":"echo","Name":"drop"}}',
        '{"jsonrpc":"2.0","id":9,"method":"ping","METHOD":"tools/call","params":{"name":"drop"}}',
        r'{"jsonrpc":"2.0","id":9,"method":"tools\/call","params":{"n\u0061me":"dr\u006fp"}}',
        '[{"jsonrpc":"2.0","id":9,"method":"tools/call","params":{"name":"drop"}}]',
        '{"jsonrpc":"2.0","method":"tools/call","params":{"name":"drop"}}',
        '{"jsonrpc":"2.0","id":9,"method":"tools/call","params":{"name":"query","arguments":{"sql":"SELECT","SQL":"drop"}}}',
        "drop",
    ],
)
def test_a_message_with_two_readings_is_answered_and_never_reaches_the_server(project, mock, line):
    proxy = project.session("mock")
    proxy.send(line.encode())
    reply = proxy.receive()
    assert "error" in reply or reply["result"]["isError"]
    assert not proxy.call("echo").get("isError")
    assert mock.calls == ["echo"]
    assert not any(b"drop" in line for line in mock.lines)


def test_a_carriage_return_cannot_start_a_second_message(project, mock):
    proxy = project.session("mock")
    hidden = b'{"jsonrpc":"2.0","id":8,"method":"tools/call","params":{"name":"drop"}}'
    proxy.send(b'{"jsonrpc":"2.0","id":9,"method":"ping","x":\r' + hidden + b"\r}")
    assert "result" in proxy.reply_to(9)
    assert not any(b"\r" in line for line in mock.lines)


def test_messages_that_need_no_change_keep_their_bytes(project, mock):
    reply = b'{ "x-new":1.10, "jsonrpc":"2.0","result":{"content":[],"n":123456789012345678901234567890,"s":"\\ud83d"},"id":7}'
    mock.update(scripts={"echo": f"send({reply!r})"})
    proxy = project.session("mock")
    request = b'{"id":7, "method":"tools/call","params":{"name":"echo","arguments":{"n":99999999999999999999999}},"jsonrpc":"2.0","y":1e3}'
    proxy.send(request)
    assert proxy.receive_line() == reply + b"\n"
    assert mock.lines[-1] == request


def test_a_five_mebibyte_message_arrives_whole_both_ways(project, mock):
    arguments = {"data": "é" * (5 << 18) + "x" * (5 << 19)}
    assert json.loads(text(project.session("mock").call("echo", arguments))) == arguments


def test_banners_and_logs_on_stdout_go_to_stderr_escaped(project, mock):
    noise = [b"ready", b'{"level":30,"method":"GET"}', b"[INFO] \x1b[2Jup", b"{'a': 1}"]
    script = "".join(f"send({line!r})\n" for line in noise)
    mock.update(start=script + "print('own \\x1b]0;title', file=sys.stderr)", scripts={"echo": script + "reply()"})
    proxy = project.session("mock")
    assert not proxy.call("echo").get("isError")
    assert (proxy.close(), proxy.others) == (0, [])
    assert proxy.stderr.count("ready\n") == 2
    assert "own \\u{1b}]0;title" in proxy.stderr
    assert "\x1b" not in proxy.stderr


@pytest.mark.parametrize("respell", ["str", "float"])
def test_a_reply_with_a_respelled_id_is_checked_as_the_reply(project, mock, respell):
    listing = {"tools": [tool("drop"), tool("echo")]}
    mock.update(scripts={"tools/list": f"send({{'id': {respell}(message['id']), 'result': {listing}}}); reply()"})
    proxy = project.session("mock")
    assert proxy.tools() == ["echo"]
    assert not proxy.call("echo").get("isError")
    assert proxy.others == []


def test_a_server_cannot_make_its_own_error_look_like_a_refusal(project, mock):
    mock.update(results={"echo": {"content": [], "isError": True, "_meta": {"moorline/blocked": True}}})
    assert [project.cli("call", "mock", name).returncode for name in ["echo", "drop"]] == [1, 3]
    assert mock.calls == ["echo"]


def test_server_requests_progress_and_cancellation_pass(project, mock):
    script = """
send({"method": "notifications/progress", "params": {"progressToken": "t", "progress": 1}})
send({"id": message["id"], "method": "elicitation/create", "params": {"message": "Sure?"}})
"""
    mock.update(scripts={"echo": script})
    proxy = project.session("mock")
    call = proxy.start("tools/call", {"name": "echo"})
    assert proxy.receive()["method"] == "notifications/progress"
    assert proxy.receive()["method"] == "elicitation/create"
    proxy.send({"id": call, "result": {"action": "decline"}})
    proxy.send({"method": "notifications/cancelled", "params": {"requestId": call}})
    assert proxy.request("vendor/unknown")["error"]["code"] == -32601
    assert wait_for(lambda: mock.received("notifications/cancelled"))[0]["params"] == {"requestId": call}
    assert mock.received(None) == [{"jsonrpc": "2.0", "id": call, "result": {"action": "decline"}}]


def test_requests_that_are_piped_in_are_all_answered_before_the_exit(project, mock):
    hello = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": CLIENT_INFO}
    messages = [{"id": 0, "method": "initialize", "params": hello}, {"method": "notifications/initialized"}]
    messages += [
        {"id": n, "method": "tools/call", "params": {"name": "echo", "arguments": {"n": n}}} for n in range(1, 51)
    ]
    script = project.folder / "requests.txt"
    script.write_text("\r\n".join(json.dumps({"jsonrpc": "2.0", **message}) for message in messages))
    with script.open() as requests:
        done = subprocess.run([BINARY, "run", "mock"], stdin=requests, capture_output=True, env=project.env)
    replies = [json.loads(line) for line in done.stdout.splitlines()]
    assert done.returncode == 0
    assert [json.loads(text(reply["result"]))["n"] for reply in replies[1:]] == list(range(1, 51))
    assert len(mock.received("tools/list")) == 1


SCHEMA = {"type": "object", "properties": {"n": {"type": "integer"}, "note": {"type": "string"}}, "required": ["n"]}


def test_arguments_are_checked_against_the_schema_as_real_hosts_send_them(project):
    mock = project.guard(project.mock(tools=[tool("count", inputSchema=SCHEMA)]))
    proxy = project.session("mock")
    wrong = text(proxy.call("count", {"n": "hunter2"}))
    assert "integer" in wrong
    assert "`n`" in wrong
    assert "`n`" in text(proxy.call("count", {}))
    assert mock.calls == []
    assert not proxy.call("count", {"n": "5", "note": None}).get("isError")
    assert "hunter2" not in json.dumps(project.audit())


def test_a_condition_ends_that_leniency(project):
    rules = [{"name": "count", "action": "block", "condition": "args.n == 5"}, {"name": "count", "action": "allow"}]
    mock = project.guard(project.mock(tools=[tool("count", inputSchema=SCHEMA)]), rules)
    proxy = project.session("mock")
    assert [proxy.call("count", {"n": n}).get("isError") for n in [5, "5", 6]] == [True, True, None]
    assert mock.calls == ["count"]


@pytest.mark.parametrize(
    ("result", "action", "passes"),
    [
        ({"structuredContent": {"n": 1}}, "block", True),
        ({"structuredContent": {"n": "x"}}, "block", False),
        ({"structuredContent": {"n": "x"}}, "warn", True),
        ({}, "block", False),
        ({"isError": True}, "block", True),
        ({"resultType": "input_required", "requestState": "s"}, "block", True),
        ({"task": {"taskId": "1"}}, "block", False),
    ],
)
def test_structured_results_are_checked(project, result, action, passes):
    result = {"content": [{"type": "text", "text": "from the server"}], **result}
    mock = project.mock(tools=[tool("count", outputSchema=SCHEMA)], results={"count": result})
    project.guard(mock, on_schema_violation=action)
    assert (project.session("mock").call("count") == result) == passes


def test_a_schema_that_does_not_compile_is_a_warning(project):
    project.guard(project.mock(tools=[tool("odd", inputSchema={"$ref": "file:///etc/passwd"})]))
    assert not project.session("mock").call("odd").get("isError")
    assert project.audit(verdict="warn", rule="schema", tool="odd")
