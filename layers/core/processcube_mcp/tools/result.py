"""What a tool answers, and what became of the call."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any, Self

import pydantic_core

from processcube_mcp.errors import ToolError
from processcube_mcp.json_values import as_json

DROP: Any = object()
# Under this key, `meta` holds an image for the model, which MCP sends as content.
IMAGE_KEY = "processcube/image"


class Outcome(StrEnum):
    DONE = "done"
    DUPLICATE = "duplicate"
    REFUSED = "refused"
    # A write was sent, and it is not known whether it happened.
    UNKNOWN = "unknown"
    # A deployer's code broke off after it may have changed something.
    INCOMPLETE = "incomplete"
    ANSWERED_BY_HOOK = "answered by a hook"


@dataclass
class Result:
    """A sentence and the facts. Hosts show a model the text or the structured form, so each has both."""

    message: str = ""
    data: dict[str, Any] = field(default_factory=dict)
    is_error: bool = False
    # For the host's views. Of it, a model sees only the image under IMAGE_KEY.
    meta: dict[str, Any] = field(default_factory=dict)
    # A tool's own way to make this result smaller, used after the hooks if it is too large for hosts.
    shorten: Callable[["Result"], "Result"] | None = field(default=None, repr=False, compare=False)

    @classmethod
    def failure(cls, error: ToolError) -> Self:
        return cls(
            str(error.message), pydantic_core.to_jsonable_python(error.details, fallback=str), is_error=True
        )

    def followed_by(self, more: "Result") -> Self:
        """With another's sentence and facts added. A fact that is DROP there is taken out."""
        data = {key: value for key, value in (self.data | more.data).items() if value is not DROP}
        return replace(self, message=f"{self.message} {more.message}".strip(), data=data)

    @property
    def text(self) -> str:
        return "\n".join(filter(None, (self.message, as_json(self.data) if self.data else "")))

    @property
    def structured(self) -> dict[str, Any]:
        return (
            {"error" if self.is_error else "message": self.message, **self.data}
            if self.message
            else self.data
        )


def unless_error(result: Result, kind: type[ToolError] = ToolError) -> Result:
    if result.is_error:
        error = kind(result.message)
        error.details = result.data
        raise error
    return result
