"""Exact sums of values from process data, which say what they lack."""

from collections import defaultdict
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from processcube_mcp.forms.numbers import currencies_in
from processcube_mcp.json_values import Json, present
from processcube_mcp.language import quote, say
from processcube_mcp.tools.search.words import number_in


@dataclass
class Sum:
    # By the currency that the values name, if any.
    parts: defaultdict[str, Decimal] = field(default_factory=lambda: defaultdict(Decimal))
    without_key: int = 0
    not_a_number: int = 0
    several_values: int = 0

    def add(self, found: list[Any] | None) -> None:
        """What one task or case has under the key. None is for a case that has no single value."""
        if found is None:
            self.several_values += 1
            return
        values = [each for each in found if each != ""]
        numbers = [number_in(each[:50]) if isinstance(each, str) else each for each in values]
        if not values:
            self.without_key += 1
        elif all(type(number) in (int, float) for number in numbers):
            for value, number in zip(values, numbers, strict=True):
                currency = "".join(currencies_in(value)) if isinstance(value, str) else ""
                self.parts[currency] += Decimal(repr(number))
        else:
            self.not_a_number += 1

    @property
    def amount(self) -> Decimal:
        return sum(self.parts.values(), Decimal(0))

    @property
    def is_mixed(self) -> bool:
        return len(self.parts.keys() - {""}) > 1

    def amounts(self) -> Json:
        if self.is_mixed:
            return {"sumByCurrency": {code or "-": _exact(each) for code, each in self.parts.items()}}
        return {"sum": _exact(self.amount)}

    def facts(self) -> Json:
        left_out = {"withoutKey": self.without_key, "notANumber": self.not_a_number}
        return self.amounts() | present(left_out | {"severalValues": self.several_values})

    def tell(self, key: str) -> str:
        amount = f"{self.amount:f}"
        if len(self.parts) == 1 and (currency := next(iter(self.parts))):
            amount += f" {currency}"
        told = say(f" Summe von {quote(key)}: {amount}.", f" Sum of {quote(key)}: {amount}.")
        if self.is_mixed:
            told = say(
                " Die Beträge haben mehrere Währungen, und jede hat ihre eigene Summe.",
                " The amounts are in several currencies, and each has its own sum.",
            )
        if self.without_key or self.not_a_number:
            told += say(
                f" Nicht in der Summe: {self.without_key} ohne diesen Schlüssel, "
                f"{self.not_a_number} ohne Zahl darin.",
                f" Not in the sum: {self.without_key} without that key, "
                f"{self.not_a_number} with no number in it.",
            )
        if self.several_values:
            told += say(
                f" Nicht in der Summe: {self.several_values} mit mehreren Werten, von denen keiner sicher "
                "für den ganzen Fall steht.",
                f" Not in the sum: {self.several_values} with several values, of which none surely stands "
                "for the whole case.",
            )
        return told


def _exact(number: Decimal) -> int | float:
    return int(number) if number == int(number) else float(number)
