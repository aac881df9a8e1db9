"""`moorline audit --otlp`, against a collector that reads each request with OTLP's own message types."""

import itertools
import json
import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from google.protobuf import json_format
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from support import BINARY, PATIENCE, free_port, wait_for
from support.pki import Certificate

FIXTURES = Path(__file__).with_name("fixtures")
OLD_RECORDS = FIXTURES / "format-1.audit.jsonl"
SAMPLE = json.loads(OLD_RECORDS.read_text().splitlines()[0])


class Collector:
    """`before` may answer a request in its place. What it does not answer is stored and acknowledged."""

    def __init__(self, server, path="/v1/logs"):
        self.server, self.url, self.path = server, server.origin(), path
        self.requests, self.before = [], lambda exchange: None
        server.intercept(self._serve)

    def _serve(self, exchange):
        if exchange.route != self.path:
            return exchange.send(404)
        assert exchange.headers["Content-Type"] == "application/json"
        self.before(exchange)
        if not exchange.answered:
            self.store(exchange)
            exchange.send(200, {})

    def store(self, exchange):
        # This parser refuses an unknown field and a wrong type.
        self.requests.append(json_format.Parse(exchange.body, ExportLogsServiceRequest()))

    @property
    def logs(self):
        resources = [resource for request in self.requests for resource in request.resource_logs]
        return [log for resource in resources for scope in resource.scope_logs for log in scope.log_records]

    @property
    def records(self):
        return [json.loads(log.body.string_value) for log in self.logs]

    @property
    def reasons(self):
        return [record["reason"] for record in self.records]


class Log:
    """Writes records whose reasons count up, and rotates as the guard does."""

    def __init__(self, project):
        project.state.mkdir(exist_ok=True)
        self.paths = [project.state / f"audit{age}.jsonl" for age in (".4", ".3", ".2", ".1", "")]
        self.reasons = []

    def write(self, count, age=0):
        reasons = [f"record {len(self.reasons) + n}." for n in range(count)]
        self.append("".join(json.dumps(SAMPLE | {"reason": reason}) + "\n" for reason in reasons), age)
        self.reasons += reasons

    def append(self, text, age=0):
        with self.paths[-1 - age].open("a") as file:
            file.write(text)

    def rotate(self):
        for older, newer in itertools.pairwise(self.paths):
            if newer.exists():
                newer.replace(older)


@pytest.fixture
def collector(server):
    return Collector(server)


@pytest.fixture
def log(project):
    return Log(project)


def export(project, url, code=0, **env):
    done = project.cli("audit", "--otlp", url, env=env)
    assert done.returncode == code, done.stderr
    return done


def follow(project, url, **env):
    return project.host([BINARY, "audit", "--otlp", url, "--follow"], env=env)


def attributes(holder):
    return {item.key: getattr(item.value, item.value.WhichOneof("value")) for item in holder.attributes}


def answering(*answers):
    """Gives the first requests these answers."""
    waiting = list(answers)
    return lambda exchange: waiting and exchange.send(*waiting.pop(0))


def test_old_and_new_records_arrive_whole_as_otlp_logs(project, collector):
    project.state.mkdir()
    shutil.copy(OLD_RECORDS, project.state / "audit.jsonl")
    project.guard(project.mock())
    project.cli("call", "mock", "echo", "--agent-id", "nightly")

    assert export(project, collector.url).stdout == f"Sent {len(project.audit())} records to {collector.url}/v1/logs.\n"
    assert collector.records == project.audit()
    assert (collector.logs[0].time_unix_nano, collector.logs[0].severity_text) == (1767261600123456789, "INFO")
    assert (collector.logs[1].severity_number, attributes(collector.logs[1])["moorline.verdict"]) == (17, "block")
    [call] = project.audit(entry="mock", event="call")
    sent = attributes(collector.logs[project.audit().index(call)])
    assert {key: sent[f"moorline.{key}"] for key in ["session", "seq", "tool", "agent_id", "policy.digest"]} == {
        **{key: call[key] for key in ["session", "seq", "tool", "agent_id"]},
        "policy.digest": call["policy"]["digest"],
    }
    assert len({attributes(log)["log.record.uid"] for log in collector.logs}) == len(collector.logs)
    resource = collector.requests[0].resource_logs[-1].resource
    assert attributes(resource) == {"service.name": "moorline", "host.name": call["machine"]}


def test_each_collector_gets_each_record_once_across_runs_and_rotations(project, web, collector, log):
    other = Collector(web())
    assert export(project, collector.url).stdout.startswith("Sent 0 records")
    log.write(1200)
    export(project, collector.url)
    for _ in range(3):
        log.write(3)
        log.rotate()
        log.write(2)
        log.rotate()
        log.write(1)
        export(project, collector.url + "/v1/logs")
    # A writer that had the file open before the rotation.
    log.write(1, age=1)
    assert export(project, collector.url + "/").stderr == ""
    assert collector.reasons == log.reasons

    export(project, other.url)
    assert sorted(other.reasons) == sorted(log.reasons[1205:])


def test_records_that_were_rotated_away_unsent_are_reported(project, collector, log):
    log.write(1)
    export(project, collector.url)
    for _ in range(6):
        log.rotate()
        log.write(1)
    assert "records may be missing" in export(project, collector.url).stderr
    assert collector.reasons == log.reasons[:1] + log.reasons[2:]


def test_half_a_line_waits_and_a_damaged_one_is_passed_over(project, collector, log):
    line = json.dumps(SAMPLE | {"reason": "slow"}) + "\r\n"
    log.append("not a record\n" + line[:50])
    assert "skipped 1 line" in export(project, collector.url).stderr
    log.append(line[50:])
    assert export(project, collector.url).stderr == ""
    assert collector.reasons == ["slow"]


def test_a_follower_outlasts_a_collector_that_is_down(project, web, log):
    port = free_port()
    log.write(5)
    follower = follow(project, f"http://127.0.0.1:{port}")
    wait_for(lambda: "Trying again" in follower.stderr)
    log.rotate()
    log.write(5)
    collector = Collector(web(port=port))
    wait_for(lambda: len(collector.logs) >= 10)
    log.write(1)
    wait_for(lambda: len(collector.logs) >= 11)
    follower.process.terminate()
    assert follower.process.wait(PATIENCE) == 0
    export(project, collector.url)
    assert collector.reasons == log.reasons


def test_a_busy_collector_is_tried_again_when_it_says(project, collector, log):
    log.write(3)
    collector.before = answering((429, {}, {"Retry-After": "2"}), (503, {}))
    started = time.monotonic()
    assert "answered 429" in export(project, collector.url).stderr
    assert time.monotonic() - started >= 2
    assert collector.reasons == log.reasons


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ((503, {}, {"Retry-After": "3600"}), "answered 503"),
        ((400, {"message": "no JSON here"}), "answered 400: no JSON here."),
        ((401, {}), "Check OTEL_EXPORTER_OTLP_HEADERS"),
        ((404, b"\x1b[2J"), r"answered 404: \u{1b}[2J"),
        ((200, b"<html>", {"Content-Type": "text/html"}), "no OTLP collector"),
    ],
)
def test_what_a_collector_does_not_take_is_kept_for_the_next_export(project, collector, log, answer, message):
    log.write(5)
    collector.before = lambda exchange: exchange.send(*answer)
    assert message in export(project, collector.url, code=1).stderr
    collector.before = answering()
    export(project, collector.url)
    assert collector.reasons == log.reasons


def test_a_record_that_is_refused_holds_up_no_other(project, collector, log):
    log.write(20)
    collector.before = lambda exchange: b"record 7." in exchange.body and exchange.send(400, {"message": "bad"})
    assert "a note in place of that one record" in export(project, collector.url, code=1).stderr
    export(project, collector.url)
    assert collector.reasons[:7] + collector.reasons[8:] == log.reasons[:7] + log.reasons[8:]
    assert collector.reasons[7].startswith("the collector refused the record of 2026-01-01T10:00:00")


def test_a_request_that_is_too_large_is_split(project, collector, log):
    log.write(40)
    collector.before = lambda exchange: len(exchange.body) > 10_000 and exchange.send(413)
    export(project, collector.url)
    assert collector.reasons == log.reasons


@pytest.mark.parametrize("count", ["2", 2])
def test_a_partial_success_is_reported_and_not_sent_again(project, collector, log, count):
    log.write(5)
    collector.before = answering((200, {"partialSuccess": {"rejectedLogRecords": count, "errorMessage": "too old"}}))
    done = export(project, collector.url, code=1)
    assert "rejected 2 of 5 records" in done.stderr and "too old" in done.stderr
    assert export(project, collector.url).stdout.startswith("Sent 0 records")


def test_a_request_that_gets_no_answer_is_sent_again(project, collector, log):
    log.write(3)
    collector.before = lambda exchange: exchange.wait_for_client_to_leave()
    follower = follow(project, collector.url, OTEL_EXPORTER_OTLP_TIMEOUT="200")
    wait_for(lambda: "did not answer in time" in follower.stderr and len(collector.server.seen) > 1)
    follower.process.terminate()
    follower.process.wait(PATIENCE)
    collector.before = answering()
    export(project, collector.url)
    assert collector.reasons == log.reasons


@pytest.mark.parametrize(("ending", "repeated"), [("terminate", 0), ("kill", 3)])
def test_only_a_kill_repeats_the_request_that_was_under_way(project, collector, log, ending, repeated):
    log.write(2)
    export(project, collector.url)
    log.write(3)
    stopped = threading.Event()

    def acknowledge_late(exchange):
        collector.store(exchange)
        stopped.wait(PATIENCE)
        exchange.send(200, {})

    collector.before = acknowledge_late
    follower = follow(project, collector.url)
    wait_for(lambda: len(collector.logs) == 5)
    getattr(follower.process, ending)()
    if ending == "kill":
        follower.process.wait(PATIENCE)
    stopped.set()
    follower.process.wait(PATIENCE)

    collector.before = answering()
    export(project, collector.url)
    assert collector.reasons == log.reasons + log.reasons[5 - repeated :]
    assert len({attributes(log)["log.record.uid"] for log in collector.logs}) == 5


def test_several_exporters_share_the_work(project, collector, log):
    log.write(2000)
    collector.before = lambda exchange: time.sleep(0.05)
    follow(project, collector.url)
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda _: export(project, collector.url), range(2)))
    assert collector.reasons == log.reasons


@pytest.mark.parametrize(
    ("given", "served"), [("/otlp", "/otlp/v1/logs"), ("/a/v1/logs/", "/a/v1/logs"), ("/ingest", "/ingest")]
)
def test_the_path_is_that_of_logs_or_else_the_one_given(project, server, log, given, served):
    collector = Collector(server, served)
    log.write(1)
    export(project, collector.url + given)
    export(project, collector.url + given)
    assert collector.reasons == log.reasons


def test_headers_are_sent_and_no_secret_is_shown_or_stored(project, collector, log):
    log.write(1)
    url, headers = collector.url + "?key=hunter2hunter2", "Authorization=Bearer%20hunter3+hunter3==, X-Tenant = a"
    collector.before = lambda exchange: exchange.send(401, {"message": f"{exchange.path}, hunter3+hunter3== is wrong"})
    shown = export(project, url, code=1, OTEL_EXPORTER_OTLP_HEADERS=headers).stderr
    collector.before = answering()
    shown += export(project, url, OTEL_EXPORTER_OTLP_HEADERS="a=b", OTEL_EXPORTER_OTLP_LOGS_HEADERS=headers).stdout
    seen = collector.server.seen[-1]
    assert (seen.headers["Authorization"], seen.headers["X-Tenant"]) == ("Bearer hunter3+hunter3==", "a")
    assert seen.query == {"key": "hunter2hunter2"} and "a" not in seen.headers

    for bad in ["Bearer hunter3==", "a=hunter3%0d%0aHost: b"]:
        shown += export(project, url, code=2, OTEL_EXPORTER_OTLP_HEADERS=bad).stderr
    for bad in [collector.url.replace("//", "//me:hunter2@"), "hunter2:4318"]:
        shown += export(project, bad, code=2).stderr
    assert "is wrong" in shown
    assert "hunter" not in shown + "".join(path.read_text() for path in (project.state / "otlp").iterdir())


def test_https_needs_a_trusted_certificate(project, web, log):
    authority = Certificate(project.folder, "authority")
    server = web(tls=authority.issue("localhost").server(clients_of=authority))
    collector, url, client = Collector(server), server.origin("localhost"), authority.issue("client")
    log.write(1)
    assert "certificate of localhost is refused" in export(project, url, code=3).stderr
    assert server.seen == []
    files = {"CERTIFICATE": authority.path, "CLIENT_CERTIFICATE": client.path, "CLIENT_KEY": client.key_path}
    export(project, url, **{f"OTEL_EXPORTER_OTLP_{name}": str(path) for name, path in files.items()})
    assert collector.reasons == log.reasons


def test_a_stored_cursor_is_resumed_and_a_newer_one_is_left_alone(project, collector):
    project.state.mkdir()
    shutil.copy(OLD_RECORDS, project.state / "audit.jsonl")
    export(project, collector.url)
    [cursor] = (project.state / "otlp").iterdir()
    assert cursor.stat().st_mode & 0o077 == 0

    shutil.copy(FIXTURES / "format-1.otlp.json", cursor)
    export(project, collector.url)
    assert collector.records == project.audit() + project.audit()[2:]

    cursor.write_text('{"version": 2}')
    assert "its format is 2" in export(project, collector.url, code=2).stderr
    assert cursor.read_text() == '{"version": 2}'


def test_a_filter_is_refused(project, collector, log):
    log.write(1)
    done = project.cli("audit", "--otlp", collector.url, "--verdict", "block")
    assert (done.returncode, collector.logs) == (2, []) and "takes no filter" in done.stderr
