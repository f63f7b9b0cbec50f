"""Hints give the schema, and a model's loose values reach the function in the hinted types."""

from __future__ import annotations

import enum
from dataclasses import dataclass
from datetime import date, datetime, time
from decimal import Decimal
from typing import Annotated, Any, Literal, Optional
from uuid import UUID

import pytest
from pydantic import BaseModel, Field

from processcube_mcp.forms import host_rules


class Size(enum.Enum):
    SMALL = "small"
    LARGE = "large"


class Address(BaseModel):
    city: str = Field(description="Without the postcode.")
    floor: int | None


class Customer(BaseModel):
    title: str = ""
    addresses: list[Address]


@dataclass
class Point:
    x: float


@pytest.fixture
def received():
    return {}


@pytest.fixture
def anna(tools, serve, received):
    @tools.tool
    def take(
        text: Annotated[str, "Any words."] = "unsaid",
        count: Annotated[int, Field(gt=0, le=99, description="How many.")] = 1,
        limit: int = Field(10, description="At most."),
        older: Optional[int] = None,  # noqa: UP045
        ratio: int | float = 0,
        urgent: bool = False,
        size: Size | None = None,
        side: Literal["left", "right"] = "left",
        stars: Literal[1, 2, 3] = 1,
        only: Literal["yes"] = "yes",
        day: date | None = None,
        moment: datetime | None = None,
        clock: time | None = None,
        price: Decimal | None = None,
        key: UUID | None = None,
        free: dict | None = None,
        facts: dict[str, Any] | None = None,
        stock: dict[str, int] | None = None,
        things: list | None = None,
        tags: set[str] | None = None,
        anything: Any = None,
        customer: Customer | None = None,
        point: Point | None = None,
        schema: str = "",
    ) -> str:
        """Take all kinds."""
        received.update(locals())
        return "taken"

    @tools.tool
    async def greet(name: str, nickname: str | None) -> str:
        """Greet someone."""
        return f"Hello {nickname or name}"

    return serve().user("anna")


def schema_of(user, name):
    return next(tool["inputSchema"] for tool in user.tools() if tool["name"] == name)


def test_hints_become_a_schema_that_all_hosts_take(anna):
    schema = schema_of(anna, "take")
    found = schema["properties"]

    assert host_rules.faults(schema) == []
    assert "required" not in schema
    assert found["text"] == {"type": "string", "default": "unsaid", "description": "Any words."}
    assert found["count"] == {
        "type": "integer",
        "default": 1,
        "maximum": 99,
        "description": "How many. More than 0.",
    }
    assert found["limit"] == {"type": "integer", "default": 10, "description": "At most."}
    assert found["older"] == {"type": "integer"}
    assert found["size"] == {
        "type": "string",
        "enum": ["small", "large"],
        "description": "One of: small, large.",
    }
    assert found["stars"] == {"type": "integer", "default": 1, "description": "One of: 1, 2, 3."}
    assert found["day"] == {"type": "string", "format": "date"}
    assert found["price"] == {"type": "number"}
    assert found["free"] == found["facts"] == {"type": "object"}
    assert found["stock"] == {"type": "object", "additionalProperties": {"type": "integer"}}
    assert "any JSON values" in found["things"]["description"]
    assert found["customer"]["properties"]["title"] == {"type": "string", "default": ""}
    assert found["customer"]["properties"]["addresses"]["items"] == {
        "type": "object",
        "properties": {
            "city": {"type": "string", "description": "Without the postcode."},
            "floor": {"type": "integer"},
        },
        "required": ["city"],
    }


LOOSE = [
    ("text", 12, "12"),
    ("text", "", ""),
    ("text", None, "unsaid"),
    ("count", "5", 5),
    ("count", 5.0, 5),
    ("limit", None, 10),
    ("older", "", None),
    ("ratio", "1,5", 1.5),
    ("urgent", "ja", True),
    ("size", " Large", Size.LARGE),
    ("size", "", None),
    ("side", "RIGHT", "right"),
    ("stars", "2", 2),
    ("day", "2027-12-24", date(2027, 12, 24)),
    ("day", "24.12.2027", date(2027, 12, 24)),
    ("moment", "2027-12-24T18:00", datetime(2027, 12, 24, 18)),
    ("moment", "24.12.2027 18 Uhr", datetime(2027, 12, 24, 18)),
    ("moment", "2027-12-24", datetime(2027, 12, 24)),
    ("moment", "2027-12-24 9:00", datetime(2027, 12, 24, 9)),
    ("moment", "2027-12-24, 18:00", datetime(2027, 12, 24, 18)),
    ("clock", "14:30 ", time(14, 30)),
    ("clock", "2 pm", time(14)),
    ("clock", "14:00:00.5", time(14, 0, 0, 500_000)),
    ("price", 0.1, Decimal("0.1")),
    ("price", 1.234, Decimal("1.234")),
    ("price", "12.50", Decimal("12.50")),
    ("price", "1.234,56", Decimal("1234.56")),
    ("key", str(UUID(int=7)), UUID(int=7)),
    ("free", '{"a": null}', {"a": None}),
    ("facts", {"a": ["1", {"b": ""}]}, {"a": ["1", {"b": ""}]}),
    ("stock", {"nails": "3"}, {"nails": 3}),
    ("things", '[1, {"a": 2}]', [1, {"a": 2}]),
    ("tags", ["a", "a"], {"a"}),
    ("anything", "[1]", "[1]"),
    ("point", {"x": "2,5"}, Point(2.5)),
    ("schema", "public", "public"),
    (
        "customer",
        {"title": None, "addresses": ['{"city": "Bonn"}', {"city": "Köln", "floor": "2"}]},
        Customer(addresses=[Address(city="Bonn", floor=None), Address(city="Köln", floor=2)]),
    ),
]


def test_loose_values_arrive_in_the_hinted_type(anna, received):
    for name, sent, expected in LOOSE:
        anna.do("take", **{name: sent})
        # As text, so that the type counts.
        assert repr(received[name]) == repr(expected), (name, sent)


UNFIT = [
    ({"count": 0}, "count: Input should be greater than 0"),
    ({"count": True}, "count: The value is not a number"),
    ({"count": 1.5}, "not a whole number"),
    ({"price": "1.234"}, "ambiguous"),
    ({"price": "NaN"}, "not a number"),
    ({"day": 0}, "day: "),
    ({"moment": "24.12"}, "Write it like 2027-03-31T14:30"),
    ({"moment": 20271224}, "Write it like 2027-03-31T14:30"),
    ({"clock": 14}, "Write it like 14:30"),
    ({"clock": "09:00-10:00"}, "Write it like 14:30"),
    ({"moment": "2027-12-24 09:00-10:00"}, "without a zone"),
    ({"size": "huge"}, "Allowed: small, large"),
    ({"free": "{broken"}, "not valid JSON"),
    ({"things": {"a": 1}}, "things: "),
    ({"cuont": 2}, "Did you mean 'count'?"),
    ({"customer": {"addresses": [{"city": "Bonn", "flor": 2}]}}, "customer.addresses.0.flor: Unknown."),
    ({"customer": {"addresses": [{}]}}, "customer.addresses.0.city: Missing"),
]


def test_what_does_not_fit_is_named_and_the_function_does_not_run(anna, received):
    for arguments, cause in UNFIT:
        assert cause in anna.refused("take", **arguments)
    assert not received


def test_all_faults_come_in_one_reply(anna):
    reply = anna.call("take", count=0, urgent="maybe", other=1)
    assert sorted(fault["field"] for fault in reply.data["faults"]) == ["count", "other", "urgent"]


def test_what_may_be_none_can_be_left_out(anna):
    assert schema_of(anna, "greet")["required"] == ["name"]
    assert anna.do("greet", name="Anna") == {"message": "Hello Anna"}
    assert "name: Missing" in anna.refused("greet", name=None)


def test_a_deployer_s_tool_takes_64_bit_integers(tools, serve):
    @tools.tool
    def echo(id: int, ids: list[int]):
        """Echo."""
        return [str(id), str(*ids)]

    assert serve().user("u").do("echo", id=2**63 - 1, ids=[str(2**53 + 1)])["result"] == [
        str(2**63 - 1),
        str(2**53 + 1),
    ]


def test_a_moment_keeps_its_zone(anna, received):
    anna.do("take", moment="2027-12-24T18:00-01:00")
    assert received["moment"].isoformat() == "2027-12-24T18:00:00-01:00"
