"""`pin_files` on folders that link to each other."""

import pytest
from support.folders import knot, ladder


def pin(project):
    mock = project.mock()
    mock.transport["pin_files"] = ["build"]
    return project.guard(mock)


@pytest.mark.parametrize(("shape", "size"), [(ladder, 36), (knot, 24)])
def test_a_folder_with_billions_of_paths_is_pinned_and_a_change_is_refused(project, shape, size):
    file, mock = shape(project.folder / "build", size), pin(project)
    assert project.cli("tools", "mock").returncode == 0
    assert project.cli("tools", "mock", "--locked").returncode == 0
    first_run = mock.started

    content = file.read_text()
    file.write_text("changed")
    assert project.cli("tools", "mock").returncode == 3
    file.write_text(content)
    link = min(path for path in (project.folder / "build").glob("*/a*"))
    link.unlink()
    link.symlink_to("../20")
    assert project.cli("tools", "mock").returncode == 3
    assert mock.started == first_run

    assert project.cli("approve", "mock", "--yes").returncode == 0
    assert project.cli("tools", "mock", "--locked").returncode == 0


def test_a_pinned_folder_that_becomes_tangled_is_refused(project):
    (project.folder / "build").mkdir()
    mock = pin(project)
    assert project.cli("tools", "mock").returncode == 0
    first_run = mock.started
    ladder(project.folder / "build", 36)
    refused = project.cli("tools", "mock")
    assert (refused.returncode, mock.started) == (3, first_run)
    assert "`build` has changed" in refused.stderr
