import json
from datetime import UTC, datetime, timedelta
from unittest import mock

import pytest
from starlette.responses import Response

from processcube_mcp.engine.client import Engine
from processcube_mcp.engine.errors import OutcomeUnknown
from processcube_mcp_local.engine.quirks import Quirks
from tests.support.clock import later
from tests.support.diagrams import any_of, boundary, diagram, message_catch, sub_process, user_task


def still_listening(app):
    """An engine on which a boundary event's step goes on waiting after it has fired."""
    listening = {}

    async def serve(scope, receive, send):
        if not scope["path"].endswith("/flow_node_instances"):
            await app(scope, receive, send)
            return
        sent = []

        async def keep(message):
            sent.append(message)

        await app(scope, receive, keep)
        steps = json.loads(sent[1]["body"])["flowNodeInstances"]
        events = [step for step in steps if step["flowNodeId"] == "Remind"]
        as_before = listening.setdefault(scope["query_string"], events)
        steps = [step for step in steps if step not in events] + as_before
        body = json.dumps({"flowNodeInstances": steps, "totalCount": len(steps)})
        await Response(body)(scope, receive, send)

    return serve


def test_a_boundary_event_that_goes_on_waiting_does_not_hide_what_comes_next(make_stack):
    remind = boundary("Remind", user_task("Answer", name="Answer"), message="Nudge", interrupting=False)
    process = diagram("P", user_task("Work", name="Work", boundaries=[remind]))
    anna = make_stack(process, wrap_engine=still_listening).user("anna")
    instance_id = anna.do("P")["processInstanceId"]

    sent = anna.do("send-message", messageName="Nudge", processInstanceId=instance_id)

    assert sorted(task["name"] for task in sent["next"]) == ["Answer", "Work"]
    assert "nextUnknown" not in sent and "warning" not in sent


@pytest.mark.parametrize(("seconds_before", "sends"), [(4, 1), (6, 2)])
def test_a_step_that_a_slow_clock_puts_just_before_a_lost_message_may_be_its_doing(
    make_stack, monkeypatch, seconds_before, sends
):
    remind = boundary("Remind", user_task("Answer"), message="Nudge", interrupting=False)
    stack = make_stack(diagram("P", user_task("Work", boundaries=[remind])), wrap_engine=still_listening)
    anna, now = stack.user("anna"), datetime.now(UTC)
    case = stack.engine.start("P", at=now - timedelta(minutes=5))
    message = {"processInstanceId": case, "messageName": "Nudge"}
    later(monkeypatch, 0)
    with mock.patch.object(Engine, "send_message", side_effect=OutcomeUnknown("no reply")) as send:
        anna.refused("send-message", **message)
        stack.engine.send_message("Nudge", case, {}, at=now - timedelta(seconds=seconds_before))
        later(monkeypatch, 67)
        anna.refused("send-message", **message)

    assert send.call_count == sends


def fired_from_outside(make_stack, drawn, quirks):
    stack = make_stack(drawn, quirks=quirks)
    anna = stack.user("anna")
    case = {"processInstanceId": anna.do("P")["processInstanceId"]}
    stack.engine.send_message("Nudge", case["processInstanceId"], {})
    return stack, anna, case


def finished_steps(user, case):
    return [s["name"] for s in user.do("get-process-instance", **case)["steps"] if s["state"] == "finished"]


@pytest.mark.parametrize("interrupting", [False, True])
def test_an_event_counts_as_fired_where_steps_do_not_name_the_one_before(make_stack, interrupting):
    remind = boundary(
        "Remind", user_task("Answer"), name="Remind", message="Nudge", interrupting=interrupting
    )
    quirks = Quirks(missing_members=("previousFlowNodeInstanceId",))
    _, anna, case = fired_from_outside(
        make_stack, diagram("P", user_task("Work", boundaries=[remind])), quirks
    )
    assert finished_steps(anna, case) == ["Remind"]
    assert "Someone else" in anna.refused("terminate-process-instance", **case)


def test_an_event_that_leads_straight_to_a_join_counts_as_fired(make_stack):
    remind = boundary("Remind", name="Remind", message="Nudge")
    fork = any_of({"true": [user_task("Work", boundaries=[remind])], "1": [user_task("Other")]})
    drawn = diagram("P", fork, user_task("Last")).replace('targetRef="Remind_End"', 'targetRef="Some_Join"')
    stack, anna, case = fired_from_outside(make_stack, drawn, Quirks())
    assert finished_steps(anna, case) == ["Remind"]
    assert "Someone else" in anna.refused("terminate-process-instance", **case)
    stack.engine.finish(stack.engine.tasks(flowNodeId="Other")[0]["flowNodeInstanceId"])
    stack.engine.finish(stack.engine.tasks(flowNodeId="Last")[0]["flowNodeInstanceId"])
    assert "Remind" in finished_steps(anna, case)


def test_a_step_gets_one_message_through_whichever_instance_it_is_named(make_stack):
    remind = boundary("Remind", user_task("Answer"), message="Nudge", interrupting=False)
    process = diagram("P", sub_process("Inner", user_task("Work", boundaries=[remind])))
    stack = make_stack(process, wrap_engine=still_listening)
    anna = stack.user("anna")
    started = anna.do("P")
    message = {"messageName": "Nudge", "stepId": started["waitingFor"][0]["stepId"]}

    anna.do("send-message", processInstanceId=started["processInstanceId"], **message)
    anna.refused("send-message", processInstanceId=started["next"][0]["processInstanceId"], **message)

    assert len(stack.engine.tasks(flowNodeId="Answer")) == 1


def test_a_step_s_message_does_not_tell_an_outsider_of_its_case(make_stack):
    stack = make_stack(diagram("P", message_catch("Wait", "Nudge", lane="post"), start_lane="post"))
    anna, ben = stack.user("anna", "post"), stack.user("ben", "other")
    started = anna.do("P")
    message = {"processInstanceId": started["processInstanceId"], "messageName": "Nudge"}
    message["stepId"] = started["waitingFor"][0]["stepId"]
    before = ben.refused("send-message", **message)

    anna.do("send-message", **message)

    assert ben.refused("send-message", **message) == before
