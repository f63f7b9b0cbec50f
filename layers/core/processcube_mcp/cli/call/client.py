"""The SDK's client, and its many failures as one sentence each."""

import asyncio
import logging
import sys
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

import httpx2
import mcp_types as types
from mcp import Client, MCPError
from mcp.client.oauth import (
    AuthorizationRequiredError,
    BearerAuth,
    BrowserAuth,
    OAuthError,
    OAuthUnavailableError,
)
from mcp.client.streamable_http import streamable_http_client

from processcube_mcp import __version__
from processcube_mcp.cli.call.failure import CallFailed, Exit
from processcube_mcp.cli.call.questions import ask

NAME = "processcube-mcp call"
# Longer than the gateway waits. The time that a person takes does not count.
ANSWER_SECONDS = 45
DENIALS = ("access_denied", "too_many_groups")


def call_tool(url: str, tool: str, arguments: dict[str, Any], token: str | None) -> types.CallToolResult:
    """Raises CallFailed."""
    # Else the SDK's log prints tracebacks.
    logging.getLogger("mcp").addHandler(logging.NullHandler())
    on_terminal = sys.stdin.isatty() and sys.stderr.isatty()
    sent, denial = False, ""

    async def note_denial(response: httpx2.Response) -> None:
        """The SDK drops the reason for which a signed-in user is refused."""
        nonlocal denial
        if response.status_code == httpx2.codes.FORBIDDEN:
            await response.aread()
            with suppress(ValueError, KeyError, TypeError):
                if (body := response.json())["error"] in DENIALS:
                    denial = body["error_description"]

    async def run() -> types.CallToolResult:
        nonlocal sent
        # BrowserAuth keeps its tokens in memory.
        auth = BearerAuth(token) if token else BrowserAuth(NAME)
        http = httpx2.AsyncClient(auth=auth, timeout=ANSWER_SECONDS, event_hooks={"response": [note_denial]})
        client = Client(
            streamable_http_client(url, http_client=http),
            client_info=types.Implementation(name=NAME, version=__version__),
            elicitation_callback=ask if on_terminal else None,
            read_timeout_seconds=ANSWER_SECONDS,
            # The check would list all tools after the call, and could hide that it was carried out.
            validate_tool_results=False,
        )
        async with http, client:
            sent = True
            return await client.call_tool(tool, arguments)

    try:
        return asyncio.run(run())
    except Exception as error:
        raise CallFailed(Exit.NOT_SIGNED_IN, denial) if denial else _explained(error, url, sent) from None


def _explained(error: Exception, url: str, sent: bool) -> CallFailed:
    while isinstance(error, ExceptionGroup):
        error = error.exceptions[0]
    where = urlsplit(url)._replace(query="", fragment="").geturl()
    if isinstance(error, OAuthError) and not isinstance(error, OAuthUnavailableError):
        lead = (
            "The token is not accepted" if isinstance(error, AuthorizationRequiredError) else "Sign-in failed"
        )
        return CallFailed(Exit.NOT_SIGNED_IN, f"{lead}: {error}")
    if sent and isinstance(error, MCPError) and error.code == types.INVALID_PARAMS:
        return CallFailed(Exit.REFUSED, error.message)
    # Other exceptions' texts may quote what was sent.
    told = str(error) if isinstance(error, MCPError | OAuthError | httpx2.ConnectError) else ""
    cause = (told or type(error).__name__).rstrip(".")
    if sent:
        advice = "It may have been carried out. Repeat the very same start or finish: it is not done twice."
        return CallFailed(Exit.NO_ANSWER, f"The call to {where} got no result: {cause}. {advice}")
    advice = "Check that the server runs and that the URL ends in /mcp."
    return CallFailed(Exit.NO_ANSWER, f"No MCP server answers at {where}: {cause}. {advice}")
