"""The guard is never worse than a direct connection. docs/compatibility.md says how to add a quirk."""

import json
import os
import re

import pytest
from runner import HERE, Run, all_cases, run_all
from support import ROOT
from table import QUIRKS

# The first test waits for all the runs.
pytestmark = pytest.mark.timeout(3600)

# For each case, the clients that handle it directly. The others fail or hang, and only recording runs them.
RECORD = HERE / "direct.json"
IS_RECORDING = "RECORD_QUIRKS" in os.environ
RECORDING_TIMEOUT = 30
TIMEOUT = int(os.environ.get("QUIRK_TIMEOUT", "90"))


def read_record():
    return {case: clients.split() for case, clients in json.loads(RECORD.read_text()).items()}


def refused_by_the_manual():
    """The ids in the manual's table, whose rows have an id and two readings."""
    manual = (ROOT / "docs/compatibility.md").read_text()
    refused = set()
    for ids in re.findall(r"^\| (`[^|]+`) \|[^|\n]+\|[^|\n]+\|[^|\n]+\|$", manual, re.MULTILINE):
        refused.update(re.findall(r"`([^`]+)`", ids))
    return refused


def record(cases, folder):
    runs = [Run(case, client, guarded=False) for case in cases for client in case.clients]
    reports = run_all(runs, folder, RECORDING_TIMEOUT)
    handled = read_record()
    for case in cases:
        handled[str(case)] = [client for client in case.clients if not reports[Run(case, client, False)].problem]
    rows = {str(case): " ".join(handled[str(case)]) for case in all_cases() if str(case) in handled}
    RECORD.write_text(json.dumps(rows, indent=0, sort_keys=True) + "\n")


@pytest.fixture(scope="module")
def reports(request, tmp_path_factory):
    """Runs the cases of all selected tests side by side."""
    cases = [item.callspec.params["case"] for item in request.session.items if item.originalname == "test_quirk"]
    if IS_RECORDING:
        record(cases, tmp_path_factory.mktemp("recording"))
    handled = read_record()
    runs = []
    for case in cases:
        clients = handled.get(str(case), [])
        runs += [Run(case, client, guarded=False) for client in clients]
        runs += [Run(case, client, guarded=True) for client in clients or ["ts2"]]
    return run_all(runs, tmp_path_factory.mktemp("quirks"), TIMEOUT)


def content(report):
    """What must be the same on both ways. A listing's order and repeats do not count, nor an error's wording."""
    values = []
    for step, outcome in zip(report.steps, report.outcomes, strict=True):
        value = outcome.get("value")
        if step.get("may_differ"):
            continue
        if step["action"] in ("list", "first page"):
            value = sorted({json.dumps(tool, sort_keys=True) for tool in value or []})
        values.append(value)
    return values


@pytest.mark.parametrize("case", all_cases(), ids=str)
def test_quirk(case, reports):
    clients = read_record().get(str(case))
    assert clients is not None, "this case has no record: run it once with RECORD_QUIRKS=1"
    if not clients:
        guarded = reports[Run(case, "ts2", guarded=True)]
        assert not guarded.hangs, "no client handles it, but the guard must not hang"
        assert not (case.quirk.guard_recovers and guarded.problem), f"the guard should recover, but {guarded.problem}"
    for client in clients:
        direct, guarded = reports[Run(case, client, guarded=False)], reports[Run(case, client, guarded=True)]
        assert not direct.problem, f"the record says that {client} handles it directly, but {direct.problem}"
        if case.id in refused_by_the_manual():
            assert not guarded.hangs, f"{client} gets no answer through the guard"
            assert guarded.problem, "the manual says that the guard refuses this, but it works"
        else:
            assert not guarded.problem, f"{client} handles it directly; guarded, {guarded.problem}\n{guarded.stderr}"
            assert content(guarded) == content(direct), f"{client} gets something else through the guard"


def test_every_client_handles_the_ordinary_server():
    for case in all_cases():
        if case.id == "ordinary":
            assert read_record()[str(case)] == case.clients


def test_the_manual_and_the_record_name_only_quirks_of_the_table():
    assert refused_by_the_manual() <= QUIRKS.keys()
    assert read_record().keys() == {str(case) for case in all_cases()}
