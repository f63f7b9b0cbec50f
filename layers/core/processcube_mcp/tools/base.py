"""What a tool is: a definition, and a plan that turns arguments into a checked and permitted action."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from processcube_mcp.access.acts import Intent
from processcube_mcp.access.authorized_engine import AuthorizedEngine
from processcube_mcp.access.caller import Caller
from processcube_mcp.access.task import Task
from processcube_mcp.catalog.definitions import hints
from processcube_mcp.deadline import Deadline
from processcube_mcp.errors import ToolError
from processcube_mcp.json_values import Json
from processcube_mcp.records.attempts import Attempt
from processcube_mcp.shared_requests import UnderWay
from processcube_mcp.tools.elicitation import Dialogue
from processcube_mcp.tools.result import Outcome, Result
from processcube_mcp.tools.signature import Signature
from processcube_mcp.tools.view_uri import VIEW_URI

if TYPE_CHECKING:
    from processcube_mcp.records.links import Links
    from processcube_mcp.tools.idempotency import Idempotency

Arguments = dict[str, Any]


class Answered(NamedTuple):
    outcome: Outcome
    result: Result


@dataclass(frozen=True, eq=False)
class BatchCall:
    """One call of a batch tool, which equals no other call of that tool."""

    tool_name: str
    items: Sequence[Arguments]


@dataclass(frozen=True)
class Session:
    """What a call knows of its request, and of the calls around it."""

    engine: AuthorizedEngine
    deadline: Deadline
    # Runs another tool through the executor.
    execute: Callable[[str, Arguments, "Session"], Coroutine[Any, Any, Answered]]
    dialogue: Dialogue = field(default_factory=Dialogue)
    # Tells this call from an equal one: an OpenAI call's id, or the id of a person's yes.
    call_id: str | None = None
    # Whether an MCP client sent it, and not a program or a deployer's code.
    over_mcp: bool = False
    # For each set of equal writes in this request, which call has taken which number.
    equal_calls: dict[str, dict[int, object]] = field(default_factory=dict)
    # Hashes of the OpenAI call that this one is or runs within, and of all calls in that request.
    openai_call: str = ""
    openai_request: tuple[str, ...] = ()
    # Set where the call is refused whatever it is, such as after a person's no.
    refusal: ToolError | None = None
    # The hooks whose own calls led here, and which would otherwise call themselves without end.
    calling_hooks: tuple[object, ...] = ()
    # What calls within the current one have changed so far, and those that were repeats and did nothing.
    writes: list[Json] = field(default_factory=list)
    repeats: list[Json] = field(default_factory=list)
    # Within a deployer's tool of which hosts were told that it changes nothing.
    read_only: bool = False
    # The batch that a call is part of, whose mark for confirmation it shares.
    batch: BatchCall | None = None
    # The writes that the engine has yet to answer: this call's, and those of the other items in its batch.
    sending: UnderWay = field(default_factory=UnderWay)
    # None where the caller cannot sign in to the browser page.
    links: "Links | None" = None

    def inner(self) -> "Session":
        """For a call within a call."""
        return replace(self, deadline=self.deadline.inner(), call_id=None, over_mcp=False, sending=UnderWay())


@dataclass(kw_only=True)
class Action:
    """A call that was checked and permitted. Making one changes nothing."""

    # As hooks see them. By default, the checked arguments.
    arguments: Arguments = field(default_factory=dict)
    # What hooks and confirmation rules match, the most specific first. By default, the tool's name.
    names: tuple[str, ...] = ()
    task: Task | None = None

    async def changed(self, arguments: Arguments, tool: "Tool", session: Session) -> "Action":
        """The action for the arguments as a hook has left them."""
        return await tool.plan(arguments, session)


@dataclass(kw_only=True)
class Read(Action):
    run: Callable[[], Awaitable[Result]]


@dataclass(kw_only=True)
class Batch(Action):
    """Its items pass the executor one by one, with their own hooks, records and audit lines."""

    run: Callable[[], Awaitable[Result]]


@dataclass(kw_only=True)
class Write(Action, ABC):
    """A change that happens once. It says how to send, verify and report it; the executor does the rest."""

    idempotency: "Idempotency"
    # What it acts on, under the names that results use. They are recorded and audited.
    ids: dict[str, str] = field(default_factory=dict)
    # Set where it cannot be done now, so that only a repeat of what was done can succeed.
    precondition_error: ToolError | None = None
    # Raised after the hooks, unless one of them has removed its cause.
    unresolved_error: ToolError | None = None
    # Facts that its result has whatever hooks make of it, such as the defaults that were applied.
    notes: Json = field(default_factory=dict)
    # Whether it needs a person's yes without a rule in the policy file.
    ask: Literal["always", "when possible"] | None = None
    # What a yes is bound to beside the arguments, where those can come to mean something new.
    confirmation_scope: str = ""

    @abstractmethod
    async def send(self) -> dict[str, str] | None:
        """Makes the change, and gives any new ids. A ToolError other than OutcomeUnknown means: not done."""

    @abstractmethod
    async def verify(self, attempt: Attempt) -> dict[str, str] | None:
        """The new ids if an unanswered attempt arrived, and None if it left no trace.

        Raises Inconclusive where the engine's state allows both.
        """

    @abstractmethod
    def report(self, done: Attempt) -> Result:
        """What was done, by this call or by the one that it repeats."""

    async def follow_up(self, done: Attempt) -> Result:
        """What to add to the report. If this fails, the report stands."""
        return Result()

    async def prepare(self, attempt: Attempt) -> None:
        """Records what others must know before the engine does. A ToolError stops the write."""

    async def undo_prepare(self, attempt: Attempt) -> None:
        """Takes that back when nothing was sent."""

    @property
    def plain_arguments(self) -> Json:
        """The arguments as JSON, which is the same in every process."""
        return self.arguments

    def question(self) -> str | None:
        """What a person is asked to agree to. By default, the tool's name and its arguments."""
        return None


@dataclass(kw_only=True)
class CaseWrite(Write):
    """A write to a case that exists. Its record says who acted, and keeps racing acts apart."""

    session: Session
    # None where the precondition fails.
    intent: Intent | None

    async def prepare(self, attempt: Attempt) -> None:
        assert self.intent
        await self.session.engine.acts.announce(self.intent, attempt)

    async def undo_prepare(self, attempt: Attempt) -> None:
        assert self.intent
        await self.session.engine.acts.withdraw(self.intent, attempt)


class Inconclusive(Exception):
    """The engine cannot show whether a write arrived."""


class UnknownTool(ToolError):
    """There is no such tool, or none for this caller. The executor words the message."""

    def __init__(self, message: str = "") -> None:
        super().__init__(message)


@dataclass(frozen=True)
class Tool:
    name: str
    plan: Callable[[Arguments, Session], Awaitable[Action]]
    # Gives the definition without the name. A generated tool's is in the catalogue.
    describe: Callable[[], Json] = dict
    read_only: bool = False
    for_operators: bool = False
    # False for one that serves only as a batch's item.
    listed: bool = True
    groups: tuple[str, ...] = ()
    # For a generated tool, the built-in one that it stands for.
    generic: "Tool | None" = None
    # For a batch, the calls of other tools that its arguments ask for.
    items: Callable[[Arguments], list[tuple[str, Arguments]]] | None = None
    # Converts and checks arguments, which is also the first thing that `plan` does.
    check: Callable[[Arguments], Arguments] = dict

    @cached_property
    def definition(self) -> Json:
        return {"name": self.name, **self.describe()}

    def is_for(self, caller: Caller) -> bool:
        return (
            (self.read_only or not caller.read_only)
            and (caller.operator or not self.for_operators)
            and (not self.groups or caller.is_in_any(self.groups))
        )


def builtin(
    name: str,
    title: str,
    *,
    read_only: bool = False,
    destructive: bool = True,
    view: bool = False,
    **options: Any,
) -> Callable[[Callable[..., Awaitable[Any]]], Tool]:
    """Makes a typed function a built-in tool, as `Tools.tool` does a deployer's.

    A read-only function gives the Result. Any other only plans: it gives a Write or a Batch.
    """

    def declare(function: Callable[..., Awaitable[Any]]) -> Tool:
        signature = Signature(function, Session, builtin=True)

        async def plan(arguments: Arguments, session: Session) -> Action:
            checked = signature.check(arguments)

            def call() -> Awaitable[Any]:
                return function(**signature.keywords(checked, lambda: session))

            action: Action = Read(run=call) if read_only else await call()
            return replace(action, arguments=action.arguments or checked, names=action.names or (name,))

        def describe() -> Json:
            return {
                "title": title,
                "description": " ".join((inspect.getdoc(function) or "").split()),
                "inputSchema": signature.schema,
                "annotations": hints(read_only=read_only, destructive=destructive),
            } | ({"_meta": {"ui": {"resourceUri": VIEW_URI}}} if view else {})

        return Tool(name, plan, describe, read_only, check=signature.check, **options)

    return declare
