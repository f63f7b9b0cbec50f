"""What a diagram's `${…}` expressions have become in a waiting task. None is ever evaluated here."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property, reduce
from typing import Any

from processcube_mcp.bpmn.expressions import names_member, split
from processcube_mcp.bpmn.javascript import MISSING, Path, code_of, member_of, path_of
from processcube_mcp.forms.files import files_in
from processcube_mcp.forms.masking import MASK, NO_PAST, Past, is_hidden, masked, passwords_in
from processcube_mcp.forms.spellings import quoted_in, replaced
from processcube_mcp.text import as_text

_CURRENT = ("token", "current")
# An earlier result's values without their keys, among which a password could not be found.
_TAKEN_APART = re.compile(r"Object\.(values|entries)\(\s*token\.history(\??\.[\w$]+|\[[^\]]*\])?\s*\)")
# A shorter file would also match ordinary words, and takes little room.
_MIN_FILE_CHARACTERS = 64


@dataclass(frozen=True)
class Token:
    """A waiting task's data, from which its form's expressions were evaluated."""

    data: Any = None
    password_ids: frozenset[str] = frozenset()
    # What was read of `token.history` and `dataObjects`, by the path to each node's or object's value.
    earlier: Mapping[Path, Any] = field(default_factory=dict)
    past: Past = NO_PAST

    def get(self, key: str) -> Any:
        return self.data.get(key, MISSING) if isinstance(self.data, dict) else MISSING

    def at(self, path: Path, unread: Any = MISSING) -> Any:
        """The value at a plain path: MISSING if there is none, and `unread` if that is not known."""
        for start, value in {_CURRENT: self.data, **self.earlier}.items():
            if path[: len(start)] == start:
                return reduce(member_of, path[len(start) :], value)
        return unread

    def named_by(self, drawn: Any) -> Any:
        """The value at a plain path such as `${token.current.order.total}`, or else MISSING."""
        return self.at(_path(drawn))

    def without_passwords(self, evaluated: str, drawn: Any) -> str:
        """Masks passwords in an evaluated text. `drawn` is the diagram's text, or None if it is unknown."""
        if not self.password_ids or evaluated == drawn:
            return evaluated
        expressions = [part for part in split(as_text(drawn)) if part.startswith("${")]
        if any(map(self._names_password, expressions)):
            # The password's position in the engine's text is uncertain, so the diagram's text is filled in.
            return "".join(map(self._shown, split(drawn)))
        text: str = masked(evaluated, self.password_ids)
        if expressions and all(_path(each)[:2] == _CURRENT for each in expressions):
            return text
        passwords = passwords_in(self.data, self.password_ids) | self._past_passwords_in(text, drawn)
        return replaced(text, passwords, MASK)

    def _past_passwords_in(self, text: str, drawn: Any) -> frozenset[str]:
        """Not those that are only words of the diagram's text, or of an original that it names."""
        if drawn is None:
            return self.past.passwords
        if not quoted_in(text, self.past.passwords):
            return frozenset()
        named = [
            each for key, each in self.past.originals if each in text and names_member(as_text(drawn), key)
        ]
        for known in sorted([*split(as_text(drawn)), *named], key=len, reverse=True):
            text = text.replace(known, "\0", 1) if quoted_in(known, self.past.passwords) else text
        return frozenset(quoted_in(text, self.past.passwords))

    def without_files(self, text: str) -> str:
        """For a text into which an expression may have written a file."""
        for content in self._file_contents if len(text) > _MIN_FILE_CHARACTERS else ():
            text = text.replace(content, "…")
        return text

    @cached_property
    def _file_contents(self) -> list[str]:
        return [file["data"] for _, file in files_in(self.data) if len(file["data"]) > _MIN_FILE_CHARACTERS]

    def _names_password(self, expression: str) -> bool:
        path = _path(expression)
        if isinstance(value := self.at(path), str) and self.password_ids.isdisjoint(path[:-1]):
            return is_hidden(path[-1], value, self.password_ids)
        return bool(_TAKEN_APART.search(expression)) or any(
            names_member(expression, key) for key in self.password_ids
        )

    def _shown(self, part: str) -> str:
        if not part.startswith("${"):
            return part
        if self._names_password(part):
            return MASK
        value = Token(self.data).named_by(part)
        return "…" if value is MISSING else as_text(masked(value, self.password_ids))


def _path(drawn: Any) -> Path:
    return path_of(code_of(as_text(drawn)))
