"""The arguments of `call`, and what it prints."""

import json
import sys
from typing import Annotated, Any
from urllib.parse import urlsplit

import typer

from processcube_mcp.cli.call.failure import CallFailed, Exit
from processcube_mcp.cli.output import print_json, printable

Token = Annotated[
    str | None,
    typer.Option(
        envvar="PROCESSCUBE_MCP_TOKEN",
        help="An access token. Without one, you sign in through the browser if the server asks for it.",
    ),
]


def call(
    url: Annotated[
        str, typer.Argument(metavar="URL", help="The MCP URL, such as http://127.0.0.1:8000/mcp.")
    ],
    tool: Annotated[str, typer.Argument(metavar="TOOL", help="Its name, such as query-userTasks.")],
    arguments: Annotated[
        str,
        typer.Argument(metavar="JSON", help="Its arguments as an object, or - to read them from stdin."),
    ] = "{}",
    token: Token = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the structured result.")] = False,
) -> None:
    """Call a tool of a running server. What it starts or finishes is real.

    Exits with 1 if refused, 2 on wrong usage, 3 without a sure answer, 4 if not signed in.
    """
    try:
        request = _url(url), tool.strip(), _arguments(arguments), _token(token)
        from processcube_mcp.cli.call.client import call_tool

        result = call_tool(*request)
    except CallFailed as failure:
        typer.echo(f"Error: {printable(' '.join(failure.message.split()))}", err=True)
        raise typer.Exit(failure.exit) from None
    text = "\n".join(part.text for part in result.content if part.type == "text")
    facts = result.structured_content
    if as_json:
        print_json({"error" if result.is_error else "message": text} if facts is None else facts)
    else:
        typer.echo(printable(text), err=result.is_error)
    if failures := _failures(facts if isinstance(facts, dict) else {}, is_error=result.is_error):
        raise typer.Exit(Exit.NO_ANSWER if "unknown" in failures else Exit.REFUSED)


def _failures(facts: dict[str, Any], *, is_error: bool) -> list[object]:
    """The outcome of a call that failed, or those of a batch's items that did."""
    rows = facts["results"] if isinstance(facts.get("results"), list) else []
    failed = [row for row in rows if isinstance(row, dict) and {"error", "outcome"} <= row.keys()]
    return [each.get("outcome") for each in [facts] * is_error + failed]


def _url(text: str) -> str:
    """A faulty one is not repeated: it may hold a password, or be a token in the wrong place."""
    try:
        url = urlsplit(text.strip())
        if url.scheme in ("http", "https") and url.hostname and url.port != 0 and url.username is None:
            return url.geturl()
    except ValueError:
        pass
    raise CallFailed(Exit.USAGE, "URL must look like https://host/mcp, without a user name or password.")


def _arguments(text: str) -> dict[str, Any]:
    from processcube_mcp.endpoint.body import BadBody, parse_body

    try:
        arguments = json.loads(sys.stdin.buffer.read() if text == "-" else text)
        # The server's limits, before it is too late: the SDK would send NaN and 1e999 as null.
        parse_body(json.dumps({"params": {"arguments": arguments}}, ensure_ascii=False).encode())
    except BadBody as bad:
        raise CallFailed(Exit.USAGE, str(bad)) from None
    except UnicodeError:
        raise CallFailed(Exit.USAGE, "The arguments are not valid UTF-8.") from None
    except (ValueError, RecursionError) as error:
        advice = "If your shell takes quotes away, pass - and send them on stdin."
        raise CallFailed(Exit.USAGE, f"The arguments are not valid JSON: {error}. {advice}") from None
    if not isinstance(arguments, dict):
        raise CallFailed(Exit.USAGE, 'The arguments must be a JSON object, such as {"taskId": "…"}.')
    return arguments


def _token(text: str | None) -> str | None:
    if text is None:
        return None
    match text.split():
        case [token] | ["Bearer" | "bearer", token]:
            return token
    raise CallFailed(Exit.USAGE, "The token is empty or has spaces in it.")
