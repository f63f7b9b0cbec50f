"""What is wrong with a caller's values, and how that is put into one reply."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from typing import TYPE_CHECKING

from processcube_mcp import limits
from processcube_mcp.errors import ToolError
from processcube_mcp.json_values import Json, present
from processcube_mcp.language import say
from processcube_mcp.text import cut

if TYPE_CHECKING:
    from processcube_mcp.forms.field import Rule

# A reply holds each fault twice, as text and as details, and has to fit a page.
_FAULT_CHARACTERS = limits.PAGE_CHARACTERS // 5


class InvalidValue(ValueError):
    """One value does not fit its field. The message follows the value, which it never repeats."""

    def __init__(self, german: str, english: str, rules: Sequence["Rule"] = ()) -> None:
        super().__init__(say(german, english))
        self.rules = rules

    @property
    def sentence(self) -> str:
        return say(f"Der Wert {self}", f"The value {self}")


@dataclass(frozen=True)
class FieldError:
    # The key is empty for an error in the values as a whole.
    key: str
    message: str
    missing: bool = False
    # A view words the broken rules for a person.
    rules: Sequence["Rule"] = ()

    @property
    def facts(self) -> Json:
        rules = [
            {"name": rule.name, "arguments": [cut(each, 80) for each in rule.shown_arguments[:20]]}
            for rule in self.rules
        ]
        return {"field": self.key, **present({"rules": rules})}

    def __str__(self) -> str:
        return f"{self.key}: {self.message}" if self.key else self.message


class FormError(ToolError):
    def __init__(self, faults: Sequence[FieldError]) -> None:
        self.faults = list(faults)
        shown = faults[: _count_fitting(map(str, faults), _FAULT_CHARACTERS)]
        lines = [say("Bitte korrigieren und erneut senden:", "Correct this and send it again:")]
        lines += [f"- {fault}" for fault in shown]
        if others := [fault.key for fault in faults[len(shown) :]]:
            lines.append(say("- Ebenso: ", "- Also at fault: ") + listing(others, _FAULT_CHARACTERS))
        super().__init__("\n".join(lines), faults=[f.facts | {"message": f.message} for f in shown])


def listing(things: Sequence[object], characters: int = 600) -> str:
    """As many of the things as fit, and how many more there are."""
    count = _count_fitting(map(str, things), characters)
    text = cut(", ".join(map(str, things[:count])), characters)
    more = len(things) - count
    return text + say(f" und {more} weitere", f" and {more} more") if more else text


def nearest(text: str, meanings: Mapping[str, str]) -> str:
    """Returns "Did you mean …?" for the closest of the lower-case spellings, or "" if none is close."""
    wanted = text[:64].casefold()
    close = get_close_matches(wanted, meanings, n=1) or [
        s for s in meanings if len(wanted) > 1 and wanted in s
    ]
    if not close:
        return ""
    meant = cut(meanings[close[0]], 80)
    return say(f" Ist '{meant}' gemeint?", f" Did you mean '{meant}'?")


def _count_fitting(texts: Iterable[str], characters: int) -> int:
    count = 0
    for text in texts:
        characters -= len(text) + 2
        if characters < 0 and count:
            break
        count += 1
    return count
