"""Keeping a value small enough for a model, with each cut marked."""

import re
from bisect import bisect_right
from itertools import islice
from typing import Any

from processcube_mcp.errors import ToolError
from processcube_mcp.forms.masking import MASK, holds_mask
from processcube_mcp.json_values import as_json
from processcube_mcp.language import say

_CUT_MARK = re.compile(r"\[cut: (\d+ more \w+|too large to show|nested too deeply)\]")


def fit(value: Any, characters: int) -> Any:
    """The value itself if its JSON is short enough, else a copy in which each cut is marked."""
    if len(as_json(value)) <= characters:
        return value
    longest = characters
    while (longest := longest // 3) > 10:
        if len(as_json(shorter := _cut(value, longest))) <= characters:
            return shorter
    return {"…": "[cut: too large to show]"}


def fit_text(text: str, characters: int) -> str:
    """Like `fit`, but it uses all of the room."""
    if len(as_json(text)) <= characters:
        return text
    return str(_cut(text, len(head(text, characters - 40))))


def head(text: str, characters: int) -> str:
    """The longest beginning that takes at most so many characters in JSON, where some are escaped."""
    ends = range(1, min(len(text), characters) + 1)
    return text[: bisect_right(ends, characters, key=lambda end: len(as_json(text[:end])))]


def fit_each(facts: dict[str, Any], characters: int) -> dict[str, Any]:
    """Every key stays, and the values share the room."""
    share = max(characters // max(len(facts), 1), 100)
    return {key: fit(value, share) for key, value in facts.items()}


def refuse_cut(value: Any) -> None:
    """A model may send back what it was shown, and the engine would keep the shortened form."""
    if mark := _CUT_MARK.search(as_json(value)):
        raise ToolError(
            say(
                f"Ein Wert ist gekürzt ({mark[0]}). Weglassen oder ganz senden; get-usertask liefert ihn.",
                f"A value is cut ({mark[0]}). Leave it out, or send it whole, as get-usertask gives it.",
            )
        )


def refuse_shown(payload: Any) -> None:
    """A payload has no form that could put a password back behind its mask."""
    refuse_cut(payload)
    if holds_mask(payload):
        raise ToolError(
            say(
                f"payload enthält {MASK}, also nur die Maske eines Passworts. Wert senden oder weglassen.",
                f"The payload holds {MASK}, which is only a password's mask. Send the value or omit it.",
            )
        )


def _cut(value: Any, longest: int) -> Any:
    most_items = max(longest // 10, 3)
    if isinstance(value, str) and len(value) > longest:
        return f"{value[:longest]}…[cut: {len(value) - longest} more characters]"
    if isinstance(value, list):
        rest = [f"…[cut: {len(value) - most_items} more items]"] if len(value) > most_items else []
        return [_cut(item, longest) for item in value[:most_items]] + rest
    if isinstance(value, dict):
        most_keys = max(most_items, 20)
        more = {"…": f"[cut: {len(value) - most_keys} more keys]"} if len(value) > most_keys else {}
        return {key: _cut(item, longest) for key, item in islice(value.items(), most_keys)} | more
    return value
