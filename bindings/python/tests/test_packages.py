"""A pinned package, through the Python library."""

import pytest
from mcp import StdioServerParameters
from moorline import errors, secure_stdio_session
from sdk import text
from support.packaged import Packaged

pytestmark = pytest.mark.anyio


async def test_a_pinned_package_runs_and_other_bytes_do_not(project, monkeypatch):
    packaged = Packaged(project, "uvx")
    for name in ("PATH", "UV_INDEX_URL"):
        monkeypatch.setenv(name, project.env[name])
    server = StdioServerParameters(command="uvx", args=["db"], env={"TRACE": project.env["TRACE"]})
    async with secure_stdio_session(server, project.policy_path) as session:
        assert text(await session.call_tool("which", {})) == "db-1.0.0 dep-1.0.0"

    packaged.move_to_another_machine()
    packaged.registry.publish("dep", "1.0.0", label="impostor")
    with pytest.raises(errors.TransportSpoofingError):
        async with secure_stdio_session(server, project.policy_path):
            pytest.fail("the body ran")
    assert "dep-1.0.0" in packaged.trace and "impostor" not in packaged.trace
