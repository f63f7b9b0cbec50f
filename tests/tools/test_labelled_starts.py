"""A start with its caller's own correlation id is not mistaken for an equal one from elsewhere."""

import asyncio
import time
from datetime import UTC, datetime, timedelta
from unittest import mock

import pytest

from processcube_mcp import Context
from processcube_mcp.engine.client import Engine
from processcube_mcp.engine.credentials import ServiceIdentity
from processcube_mcp.engine.errors import OutcomeUnknown
from processcube_mcp.errors import Unavailable
from processcube_mcp.records.cases import CaseRecords
from processcube_mcp.tools import idempotency
from processcube_mcp.tools.builtin import start
from tests.support.diagrams import diagram, user_task

ORDER = diagram("Order", user_task("Approve"))
LABEL, PAYLOAD = "july", {"item": "chair"}


class Office:
    def __init__(self, make_stack, monkeypatch, label=LABEL):
        self.offset, self.label = 0, label
        monkeypatch.setattr(time, "time", lambda now=time.time: now() + self.offset)
        self.stack = make_stack(ORDER)
        self.users = {name: self.stack.user(name, "operator") for name in ("anna", "ben")}
        for user in self.users.values():
            user.do("whoami")

    def start(self, name, **options):
        return self.users[name].call("Order", correlationId=self.label, payload=PAYLOAD, **options).data

    def lose(self, name, **options):
        with mock.patch.object(Engine, "start", side_effect=OutcomeUnknown("no reply")):
            return self.start(name, **options)

    def start_unconfirmed(self, name, **options):
        with mock.patch.object(CaseRecords, "confirm_start", side_effect=Unavailable("The table is away.")):
            return self.start(name, **options)["processInstanceId"]

    def arrives(self, owner=None, **options):
        """Without an owner, it comes under the server's own identity."""
        return self.stack.engine.start("Order", PAYLOAD, correlation_id=LABEL, owner_id=owner, **options)

    def starter_of(self, case):
        return self.users["ben"].do("get-process-instance", processInstanceId=case).get("startedBy")

    def cases_of(self, name):
        rows = self.users[name].do("query-process-instances", startedByMe=True)["processInstances"]
        return [row["processInstanceId"] for row in rows]


@pytest.fixture
def office(make_stack, monkeypatch):
    return Office(make_stack, monkeypatch)


@pytest.fixture
def hooked_office(tools, serve, monkeypatch):
    @tools.around("Order")
    async def label(call, proceed):
        call.arguments["correlationId"] = LABEL
        return await proceed(call)

    return Office(serve, monkeypatch, label=None)


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(idempotency, "WAIT_FOR_RIVAL_SECONDS", 0)


@pytest.mark.parametrize("owner", ["ben", "anna"])
def test_a_known_user_s_start_in_the_portal_is_not_the_lost_one(office, owner):
    office.lose("anna")
    portal = office.arrives(owner)
    assert office.start("anna").get("outcome") == "unknown"
    office.offset += 67
    again = office.start("anna")
    assert again["duplicate"] is False and again["processInstanceId"] != portal
    assert office.starter_of(portal) == owner


def test_a_lost_start_is_found_beside_one_from_the_portal(office):
    office.lose("anna")
    _, ours = office.arrives("ben"), office.arrives()
    assert office.start("anna").get("processInstanceId") == ours


def test_an_owner_whom_nobody_knows_may_be_the_server_so_the_outcome_stays_unknown(office):
    office.lose("anna")
    case = office.arrives("stranger")
    office.offset += 67
    assert office.cases_of("anna") == []
    assert office.start("anna").get("outcome") == "unknown"
    assert (office.starter_of(case), len(office.stack.engine.instances())) == (None, 1)


@pytest.mark.parametrize(("owner", "is_ours"), [("our-client", True), ("dummy_token", False)])
def test_with_client_credentials_a_start_by_root_is_not_adopted(office, monkeypatch, owner, is_ours):
    monkeypatch.setattr(ServiceIdentity, "user_ids", frozenset({"our-client", "dummy_token"}))
    office.lose("anna")
    office.arrives(owner)
    assert office.start("anna").get("duplicate", False) is is_ours


@pytest.mark.parametrize(("owner", "is_ours"), [("anna", True), ("ben", False), ("dummy_token", False)])
def test_with_the_caller_s_token_the_owner_has_to_be_the_caller(office, monkeypatch, owner, is_ours):
    # A connection that forwards tokens has no ids of its own.
    monkeypatch.setattr(ServiceIdentity, "user_ids", frozenset())
    office.lose("anna")
    office.arrives(owner)
    assert office.start("anna").get("duplicate", False) is is_ours


def test_the_engine_s_mark_for_the_root_token_counts_whatever_it_calls_the_owner(office):
    office.lose("anna")
    case = office.arrives("root")
    office.stack.engine._runtime.instances.get(case).json["startedByRootAccessToken"] = True
    assert office.start("anna").get("processInstanceId") == case


@pytest.mark.parametrize(("owner", "starter"), [("ben", "ben"), ("stranger", None), (None, None)])
def test_an_answered_start_is_not_credited_with_a_second_case(office, owner, starter):
    office.start("anna")
    assert office.starter_of(office.arrives(owner)) == starter


def test_no_equal_start_is_sent_while_a_lost_one_may_still_arrive(office, impatient):
    office.lose("anna")
    office.offset += 30
    assert "Nothing was sent" in office.lose("ben")["error"]
    case = office.arrives()
    assert (office.starter_of(case), office.cases_of("ben")) == ("anna", [])
    office.offset += 37
    assert office.start("ben")["duplicate"] is False
    assert office.start("anna")["processInstanceId"] == case


@pytest.mark.parametrize("first", ["lose", "start_unconfirmed"])
@pytest.mark.parametrize("later", [20, 63])
@pytest.mark.parametrize("labelled", ["office", "hooked_office"])
def test_a_clock_that_is_behind_does_not_give_one_person_another_s_case(
    request, labelled, impatient, first, later
):
    office = request.getfixturevalue(labelled)
    getattr(office, first)("anna")
    office.offset += later
    while office.lose("ben").get("outcome") != "unknown":
        office.offset += 33

    case = office.arrives(at=datetime.fromtimestamp(time.time() - 4, UTC))

    assert office.starter_of(case) == "ben"
    assert case not in office.cases_of("anna")


@pytest.mark.slow
def test_a_lost_start_acts_after_a_minute_although_its_lock_lasts_longer(office, impatient):
    office.lose("anna")
    office.offset += 60.1
    assert office.start("anna")["duplicate"] is False


@pytest.mark.parametrize("labelled", ["office", "hooked_office"])
def test_an_equal_start_goes_ahead_once_a_repeat_has_confirmed_the_first(request, labelled, impatient):
    office = request.getfixturevalue(labelled)
    case = office.start_unconfirmed("anna")
    assert "Nothing was sent" in office.start("ben")["error"]
    assert office.start("anna")["processInstanceId"] == case
    assert office.start("ben")["duplicate"] is False


def test_a_lost_start_is_found_after_a_colleague_s_answered_one(office):
    office.start("ben")
    office.offset += 20
    office.lose("anna")
    case = office.arrives()
    assert office.start("anna").get("processInstanceId") == case


def test_an_unconfirmed_start_is_found_before_a_colleague_s_lost_one(office):
    first = office.start_unconfirmed("ben")
    office.offset += 67
    office.lose("anna")
    second = office.arrives()
    assert (office.cases_of("ben"), office.cases_of("anna")) == ([first], [second])


def test_a_lost_start_is_found_by_a_clock_that_is_four_seconds_behind(office):
    before = datetime.now(UTC) - timedelta(seconds=3.5)
    office.lose("anna")
    office.arrives(at=before)
    office.offset += 67
    assert office.start("anna")["duplicate"] is True


def test_equal_starts_at_once_wait_only_for_each_other_s_answer(tools, serve, monkeypatch):
    all_started, what_next = asyncio.Barrier(3), start.what_next

    async def slow(*given, **options):
        await asyncio.wait_for(all_started.wait(), 8)
        return await what_next(*given, **options)

    @tools.tool
    async def three(ctx: Context):
        """Order three."""
        await asyncio.gather(*(ctx.engine.start_process("Order", correlationId=LABEL) for _ in range(3)))

    monkeypatch.setattr(start, "what_next", slow)
    stack = serve(ORDER)
    stack.user("u").do("three")
    assert len(stack.engine.instances()) == 3
