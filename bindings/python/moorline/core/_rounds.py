"""A `ClientSession` whose callbacks answer in the stateless era too.

There the guard's question, like the server's own requests, comes as an `input_required` result, and the request has
to be sent again with the answers. The SDK does that in `mcp.Client`, while its `ClientSession` raises.
"""

import functools
import importlib
from typing import Any

from mcp import ClientSession

from . import _sdk


class Session(ClientSession):
    """A caller that passes `allow_input_required=True` still gets each round itself."""


def _with_rounds(method: Any) -> Any:
    run_rounds = importlib.import_module("mcp.client._input_required").run_input_required_driver

    @functools.wraps(method)
    async def send(self: Any, *args: Any, allow_input_required: bool = False, **kwargs: Any) -> Any:
        attempt = functools.partial(method, self, *args, allow_input_required=True, **kwargs)

        async def answer(key: str, request: Any) -> Any:
            return await self.dispatch_input_request(_sdk.callback_context(self, key, request.params), request)

        async def retry(responses: Any, state: str | None) -> Any:
            return await attempt(input_responses=responses, request_state=state)

        result = await attempt()
        if allow_input_required or not isinstance(result, _sdk.types.InputRequiredResult):
            return result
        return await run_rounds(result, dispatch=answer, retry=retry)

    return send


if _sdk.V2:
    for _name in ("call_tool", "read_resource", "get_prompt"):
        setattr(Session, _name, _with_rounds(getattr(ClientSession, _name)))
