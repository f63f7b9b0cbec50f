"""One condition of `where`, such as "amount < 500". Its value is read as a form would read it."""

import operator
import re
from collections.abc import Callable
from datetime import datetime, tzinfo
from functools import cached_property
from typing import Any

from processcube_mcp.access.case import Case
from processcube_mcp.errors import ToolError
from processcube_mcp.forms.convert import truth_of
from processcube_mcp.forms.dates import Period, period_in
from processcube_mcp.forms.errors import InvalidValue
from processcube_mcp.forms.numbers import currencies_in, to_number, without_currency
from processcube_mcp.language import quote, say
from processcube_mcp.text import as_text, caseless
from processcube_mcp.tools.search.days import period_of
from processcube_mcp.tools.search.words import Words, number_in

_SHAPE = re.compile(r"\s*([^<>=!~≤≥≠]+?)\s*(<=|>=|!=|<>|==|[=<>~≤≥≠])\s*([^\s=<>].*?)\s*", re.DOTALL)
_FURTHER = re.compile(r"(\s(and|und|or|oder)\s|[,;]|&&|\|\|)\s*[\w.]+\s*(!=|[=<>~≤≥≠])", re.IGNORECASE)
_QUOTED = re.compile(r"\"[^\"]*\"|'[^']*'|„[^“]*“")
_AMBIGUOUS = re.compile(r"\D{0,4}\d{1,3}[.,]\d{3}\D{0,5}")
_SPELLINGS = {"==": "=", "<>": "!=", "≠": "!=", "≤": "<=", "≥": ">="}
_COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {
    "=": operator.eq, "!=": operator.eq,
    "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge,
}  # fmt: skip


class Condition:
    def __init__(self, text: str, zone: tzinfo) -> None:
        if not (found := _SHAPE.fullmatch(text)):
            raise ToolError(
                say(
                    f"where: {quote(text)} ist keine Bedingung. Beispiel: betrag < 500. "
                    "Es gibt = != < <= > >= ~.",
                    f"where: {quote(text)} is no condition. Example: amount < 500. Operators: "
                    "= != < <= > >= ~.",
                ),
                code="bad_filter",
            )
        if _FURTHER.search(_QUOTED.sub("", found[3])):
            raise ToolError(
                say(
                    f"where: {quote(text)} enthält mehrere Bedingungen. Jede braucht ihren eigenen Text, und "
                    "alle müssen gelten. Für ein Oder bitte mehrmals fragen.",
                    f"where: {quote(text)} holds several conditions. Each needs a text of its own, and "
                    "all have to hold. For an or, ask once for each.",
                ),
                code="bad_filter",
            )
        self._text, self._zone = text, zone
        self.key, self._operator = found[1].strip("\"'"), _SPELLINGS.get(found[2], found[2])
        self._value = re.sub(r"^([\"'„“])(.*)[\"'“”]$", r"\2", found[3])
        self._words = Words(self._value, zone)
        # What looks like an impossible date may be a code, so it is refused only where a date is due.
        self._bad_date: InvalidValue | None = None
        self._period = self._read_period()
        if self._operator[0] in "<>" and not self._period:
            if self._bad_date:
                raise self._unreadable(self._bad_date)
            self._number  # noqa: B018

    def holds(self, values: list[Any], case: Case) -> bool | None:
        """For any one of the values. None if they cannot be compared with the condition's."""
        if self._operator == "~":
            return bool(values) and self._words.is_in({self.key.rpartition(".")[2]: values}, case)
        results = [self._compare(value, case) for value in values]
        if not any(results) and None in results:
            return None
        return bool(values) and any(results) != (self._operator == "!=")

    def _compare(self, value: Any, case: Case) -> bool | None:
        compare, period = _COMPARISONS[self._operator], period_in(value, self._zone)
        if self._period and period:
            # A day is equal to each moment in it.
            return compare((period.first > self._period.last) - (period.last < self._period.first), 0)
        if period and self._bad_date:
            raise self._unreadable(self._bad_date)
        number = number_in(value[:50]) if isinstance(value, str) else value
        if number is not None and len({*currencies_in(self._value), *currencies_in(as_text(value)[:50])}) > 1:
            return None
        if self._operator[0] in "<>":
            is_comparable = type(number) in (int, float) and not self._period
            return compare(number, self._number) if is_comparable else None
        label = case.labels.get((self.key.rpartition(".")[2], as_text(value)), "")
        if caseless(self._value) in (caseless(as_text(value)), caseless(label) or None):
            return True
        if isinstance(value, bool) and (truth := truth_of(self._value)) is not None:
            return value == truth
        return self._is_same_number(
            value, number, is_text=bool(label) or (isinstance(value, str) and not period)
        )

    def _is_same_number(self, value: Any, number: Any, *, is_text: bool) -> bool | None:
        wanted = number_in(self._value)
        if type(number) in (int, float) and (wanted is not None or _AMBIGUOUS.fullmatch(self._value)):
            return bool(number == self._number)
        if wanted is not None and _AMBIGUOUS.fullmatch(as_text(value)):
            return None
        # A value of another kind is unequal, but an empty list must not hide a mistyped condition.
        return False if is_text or self._operator == "!=" else None

    def _read_period(self) -> Period | None:
        now = datetime.now(self._zone)
        if self._value.casefold() in ("jetzt", "now"):
            return Period(now, now)
        try:
            return period_of(self._value, self._zone)
        except InvalidValue as invalid:
            if re.fullmatch(r"\d{1,4}([-./])\d\d?\1\d{0,4}", self._value):
                self._bad_date = invalid
            return None

    @cached_property
    def _number(self) -> int | float:
        try:
            return to_number(without_currency(self._value, ""))
        except InvalidValue as invalid:
            raise self._unreadable(invalid) from None

    def _unreadable(self, invalid: InvalidValue) -> ToolError:
        cause = str(invalid)
        if found := re.fullmatch(r"(\D*)(\d+)[.,](\d{3})\D*", self._value):
            lead, before, after = found.groups()
            before = f"-{before}" if re.search("[-\N{MINUS SIGN}]", lead) else before
            cause = say(
                f"ist mehrdeutig. Bitte {before}{after} oder {before},{after}0 schreiben.",
                f"is ambiguous. Write {before}{after} or {before}.{after}0.",
            )
        elif not re.search(r"\d", self._value):
            cause = say(
                "ist keine Zahl und keine Zeit. Beispiele: 1234,5, 31.03.2027, heute, letzter Monat.",
                "is not a number or a time. Examples: 1234.5, 2027-03-31, today, last month.",
            )
        lead = say(f"where: Der Wert in {quote(self._text)}", f"where: The value in {quote(self._text)}")
        return ToolError(f"{lead} {cause}", code="bad_filter")
