"""The soak's processes, and a caller who works through them at random and notes what it is told."""

import random
import re
import time
from collections import Counter, defaultdict
from dataclasses import dataclass, field

from tests.support import diagrams as draw
from tests.support.clock import clock_moved
from tests.support.process import Died
from tests.system.faults.client import told_by

LANES = ("red", "green", "blue", "amber", "grey")
TRIES = 3
# Tells the notes on a second, equal action from those on the first.
AGAIN = " again"
# Every value that is sent bears the name of the one lane that may read it.
MARK = re.compile(r"for-(\w+)-\d+-\d+")


def next_lane(lane):
    return LANES[(LANES.index(lane) + 1) % len(LANES)]


def diagrams(lane, version=0):
    """An order is checked in its own lane and shipped in the next. A ticker takes any number of messages."""
    check = draw.user_task("Check", name="Check", lane=lane, fields=[draw.field("mark")])
    ship = draw.user_task("Ship", name="Ship", lane=next_lane(lane), fields=[draw.field("mark")])
    # The next lane may read what reaches its task, and the starter the result, so neither gets a mark.
    hand_over, close = (draw.script(name, "return {};", lane=lane) for name in ("HandOver", "Close"))
    ticks = draw.repeat_while("true", draw.message_catch("Wait", "Tick", lane=lane), lane=lane)
    about = {"start_lane": lane, "documentation": f"version {version}"}
    return (
        draw.diagram(f"Order_{lane}", check, hand_over, ship, close, **about),
        draw.diagram(f"Ticker_{lane}", ticks, **about),
    )


def says_only_try_again(told):
    """To a repeat this is no answer: it says nothing of what the earlier call did."""
    return told.outcome == "not done" and "not available" in told.text


@dataclass
class Notes:
    # By mark, when and what the caller was told about it at each try.
    answers: dict = field(default_factory=lambda: defaultdict(list))
    counts: Counter = field(default_factory=Counter)

    def outcomes(self, mark):
        return [told.outcome for _, told in self.answers[mark]]

    def is_unknown(self, mark):
        outcomes = self.outcomes(mark)
        return "done" not in outcomes and outcomes[-1] != "not done"


class Caller:
    def __init__(self, number, seed, stack, handler):
        lane = LANES[number % len(LANES)]
        self._sign_in(number, seed, stack, handler, lane, [lane])
        self._ticker = stack.engine.start(f"Ticker_{lane}")
        stack.engine.start(f"Order_{lane}")

    def _sign_in(self, number, seed, stack, handler, lane, groups):
        self.number, self.lane, self._groups = number, lane, groups
        self.notes = Notes()
        self._marks = 0
        self._random = random.Random(f"{seed} {number}")
        self._stack = stack
        self._user = stack.user(f"user{number}", *groups, handler=handler)
        self._unclear = []

    def work(self):
        kinds = {
            self._start: 6,
            self._finish: 5,
            self._batch: 2,
            self._message: 3,
            self._start_again: 1,
            self._message_again: 1,
            self._look: 3,
            self._stray: 1,
        }
        self._random.choices(list(kinds), list(kinds.values()))[0]()
        self.notes.counts["operations"] += 1

    def settle(self, handler):
        """A minute later, does what "outcome unknown" advises."""
        self._user = self._stack.user(f"user{self.number}", *self._groups, handler=handler)
        # The minute passes for the engine too, or a resent message would fall within another's minute.
        with clock_moved(61):
            for marks, tool, arguments in self._unclear:
                self.notes.counts["unknown at first"] += sum(map(self.notes.is_unknown, marks))
                self._try(marks, tool, arguments)
            self._look()

    def _start(self):
        mark = self._mark()
        options = self._random.choice([{}, {"requestId": mark}, {"correlationId": self.lane}])
        self._write([mark], f"Order_{self.lane}", payload={"mark": mark}, **options)

    def _start_again(self):
        """Having worked on a case, the caller starts an equal one, and means it."""
        mark = self._mark()
        first = self._write([mark], f"Order_{self.lane}", payload={"mark": mark})
        # A colleague may have been quick, so that the case already waits in the next lane.
        for task in [each for each in first.data.get("next", ()) if "taskId" in each][:1]:
            answer = {"taskId": task["taskId"], "values": {"mark": self._mark()}}
            if self._write([answer["values"]["mark"]], "finish-usertask", **answer).outcome == "done":
                self._again(mark, f"Order_{self.lane}", payload={"mark": mark})

    def _message_again(self):
        """An equal message, meant for the step that waits next."""
        mark = self._mark()
        message = {"processInstanceId": self._ticker, "messageName": "Tick", "payload": {"mark": mark}}
        for step in self._write([mark], "send-message", **message).data.get("waitingFor", ()):
            self._again(mark, "send-message", **message, stepId=step["stepId"])

    def _again(self, mark, tool, **arguments):
        self.notes.counts["second actions"] += 1
        self._write([mark + AGAIN], tool, **arguments)
        _, told = self.notes.answers[mark + AGAIN][0]
        self.notes.counts["swallowed"] += told.data.get("duplicate") is True

    def _finish(self):
        for answer in self._answers(self._inbox(), 1):
            self._write([answer["values"]["mark"]], "finish-usertask", **answer)

    def _batch(self):
        if answers := self._answers(self._inbox(), 4):
            self._write([each["values"]["mark"] for each in answers], "finish-usertasks", tasks=answers)

    def _message(self):
        mark = self._mark()
        self._write(
            [mark], "send-message", processInstanceId=self._ticker, messageName="Tick", payload={"mark": mark}
        )

    def _look(self):
        self._call("query-process-instances", limit=5)
        try:
            listed = {tool["name"] for tool in self._user.tools()}
        except (AssertionError, Died) as error:
            assert isinstance(error, Died) or "not available" in str(error)
            return
        processes = {name for name in listed if name.startswith(("Order_", "Ticker_"))}
        own = {f"Order_{self.lane}", f"Ticker_{self.lane}"}
        self.notes.counts["tools missing"] += not processes >= own
        self.notes.counts["seen across lanes"] += len(processes - own)

    def _stray(self):
        """A task id of another lane, as if a colleague had pasted it."""
        foreign = [
            task["flowNodeInstanceId"] for task in self._stack.engine.tasks(flowNodeLane=next_lane(self.lane))
        ]
        for answer in self._answers(foreign[-20:], 1):
            self._call("get-usertask", taskId=answer["taskId"])
            self._write([answer["values"]["mark"]], "finish-usertask", **answer)

    def _inbox(self):
        (told,) = self._call("query-userTasks", limit=10)
        return [task["taskId"] for task in told.data.get("userTasks", ())]

    def _answers(self, task_ids, most):
        """Colleagues pick from the same few tasks, so they race."""
        chosen = self._random.sample(task_ids, min(most, len(task_ids)))
        return [{"taskId": task_id, "values": {"mark": self._mark()}} for task_id in chosen]

    def _write(self, marks, tool, **arguments):
        """Repeats after a failure of a service, and now and then as if a good reply had been lost."""
        for _ in range(TRIES):
            answers = self._try(marks, tool, arguments)
            failed = any(t.outcome in ("unknown", "nothing") or "not available" in t.text for t in answers)
            if not failed and self._random.random() > 0.1:
                break
            self.notes.counts["repeats"] += 1
        if any(map(self.notes.is_unknown, marks)):
            self._unclear.append((marks, tool, arguments))
        return answers[0]

    def _try(self, marks, tool, arguments):
        answers = self._call(tool, len(marks), **arguments)
        for mark, told in zip(marks, answers, strict=True):
            turned_away = bool(self.notes.answers[mark]) and says_only_try_again(told)
            self.notes.counts["repeats turned away"] += turned_away
            self.notes.answers[mark].append(
                (time.time(), told._replace(outcome="nothing") if turned_away else told)
            )
        return answers

    def _call(self, tool, items=1, **arguments):
        answers = told_by(self._user, tool, arguments, items)
        self.notes.counts["calls"] += 1
        for told in answers:
            self.notes.counts["seen across lanes"] += sum(
                lane != self.lane for lane in MARK.findall(told.text)
            )
            self.notes.counts["bugs"] += "The tool failed" in told.text
        return answers

    def _mark(self):
        self._marks += 1
        return f"for-{self.lane}-{self.number}-{self._marks}"
