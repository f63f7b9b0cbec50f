"""What `doctor` finds amiss in lanes, assignees, hooks and the policy."""

import json
import re

import jwt
import pytest

from tests.cli.operating.doctor.findings import ORDER, only
from tests.support.diagrams import diagram, field, user_task


def test_lanes_that_nobody_holds(make_stack, faults):
    tasks = [user_task(lane, lane=lane) for lane in ("Legal", "Sales", "Import", "Everyone", "Stores")]
    policy = """
        open_lanes = ["everyone"]
        hidden_processes = ["Hidden"]
        groups.manager.lanes = ["Sales"]
        groups.not-in-the-pool.lanes = ["Stores"]
        clients.importer.lanes = ["Import"]
    """
    stack = make_stack(diagram("Wide", *tasks), diagram("Hidden", start_lane="Admins"), policy=policy)

    assert "'Legal', 'Stores'." in only(faults(stack), "warning: lanes")


def test_the_group_advised_for_a_lane_with_a_space_is_one_that_cognito_takes(make_stack, faults):
    stack = make_stack(diagram("Spaced", start_lane="Sales Team"))

    assert "Create the groups 'Sales_Team'" in only(faults(stack), "warning: lanes")


def test_assignees_that_no_user_is_mapped_to(make_stack, faults):
    stack = make_stack(policy='users.manager = "m.mapped"')
    own_id = jwt.decode(stack.tokens["employee"], options={"verify_signature": False})["sub"]
    assigned = {"engine.assignUserIds": json.dumps(["m.mapped", "u.unmapped", own_id])}
    stack.engine.deploy(diagram("Assigned", user_task("Check", properties=assigned)))
    stack.refresh()
    stack.assistant(stack.tokens["employee"]).do("Assigned")

    assert only(faults(stack), "warning: assignees").split("\n")[0].endswith(": 'u.unmapped'.")


def test_hooks_and_rules_that_match_nothing(make_stack, faults, tmp_path):
    patterns = ("finish-usertask-approve", "finish-usertask-*", "Order", "whoami", "finish-usertask-aprove")
    hooks = "".join(
        f"@tools.around({pattern!r})\nasync def hook(call, proceed):\n    return await proceed(call)\n"
        for pattern in patterns
    )
    (tmp_path / "tools.py").write_text(f"from processcube_mcp import Tools\ntools = Tools()\n{hooks}")
    policy = 'confirm = ["Order", "Oder"]\nhidden_processes = ["Maintenance.*"]'
    stack = make_stack(ORDER, tools=tmp_path / "tools.py", policy=policy, pinned=["Order", "Odrer"])

    found = only(faults(stack), "warning: hooks and rules")

    assert re.findall("'(.+?)'", found) == ["finish-usertask-aprove", "Oder", "Odrer", "Maintenance.*"]


CLAIM = diagram(
    "Claim",
    user_task("Check", name="Check", lane="manager", fields=[field("ok", "boolean")]),
    user_task("Mend", name="Mend", lane="employee"),
    start_lane="employee",
)


def test_a_start_lane_with_tasks_is_asked_about_until_the_line_is_pasted(make_stack, faults):
    question = only(faults(make_stack(CLAIM)), "warning: start lanes")

    assert "'Claim'" in question and 'shared_lanes = ["employee"]' in question
    assert faults(make_stack(CLAIM, policy=re.search(r"personal_lanes = \[.*?\]", question)[0])) == {}


def test_a_task_that_nobody_may_finish_is_named_without_its_data(make_stack, faults):
    stack = make_stack(CLAIM, policy='personal_lanes = ["employee"]')
    stack.assistant(stack.tokens["teamlead"]).do("Claim", payload={"diagnosis": "measles"})

    finding = only(faults(stack), "warning: open tasks")

    assert "'Check' in Claim" in finding and "has started the case" in finding and "measles" not in finding
    assert stack.engine.tasks()[0]["flowNodeInstanceId"] in finding
    stack.assistant(stack.tokens["manager"], handler=stack.new_handler()).do("whoami")
    assert faults(stack) == {}


@pytest.mark.parametrize("kind", ["personal", "shared"])
def test_an_engine_user_who_starts_cases_and_is_not_mapped_is_named(make_stack, faults, kind):
    stack = make_stack(CLAIM, policy=f'{kind}_lanes = ["employee"]\nusers.colleague = "e-mapped"')
    stack.assistant(stack.tokens["manager"]).do("whoami")
    for owner in ("e-stranger", "e-mapped", None):
        stack.engine.start("Claim", owner_id=owner)

    assert only(faults(stack), "warning: starters").split("\n")[0].endswith(": 'e-stranger'.")


def test_entries_of_the_rules_that_match_nothing_are_named(make_stack, faults):
    policy = """
        four_eyes = ["finish-usertask-approve", "A"]
        self_approval = ["Ord*", "B"]
        groups.teamlead.oversees = ["manager", "C"]
        processes = {Order.due = "day", D.due = "day"}
    """

    finding = only(faults(make_stack(ORDER, policy=policy)), "warning: hooks and rules")

    assert sorted(re.findall(r"nothing matches (.+?)\.", finding)) == ["'A'", "'B'", "'C'", "'D'"]


def test_a_lane_named_like_the_operators_is_not_taken_for_held(make_stack, faults):
    stack = make_stack(diagram("P", user_task("T", lane="Operator")))

    assert "Rename the lane" in only(faults(stack), "warning: lanes")
