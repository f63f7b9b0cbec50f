"""Callers, faults, deaths and redeploys at once, and then a comparison with the engine's own state."""

import itertools
import queue
import random
import sys
import threading
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from datetime import datetime

from tests.support.process import FunctionProcess
from tests.system.faults.rig import deciding, proxied_stack
from tests.system.soak.claims import CLAIM, OVERSEERS, STEPS, Claimant
from tests.system.soak.office import AGAIN, LANES, MARK, Caller, diagrams
from tests.system.soak.violations import violations

QUICK_FAULTS = ("lost", "429", "500", "500 after", "html", "cut")
MUST_BE_ZERO = (
    "doubled",
    "finished twice",
    "lost",
    "denied",
    "swallowed",
    "left unknown",
    "seen across lanes",
    "violations",
    "tools missing",
    "bugs",
    "too slow",
)
PROCESSES = 4


class Gateway:
    """Hands each event to a process that is free."""

    def __init__(self, processes):
        self.slowest = 0
        self._free = queue.SimpleQueue()
        for process in processes:
            self._free.put(process)

    def __call__(self, event, context):
        process = self._free.get()
        try:
            return process(event)
        finally:
            self.slowest = max(self.slowest, process.seconds)
            self._free.put(process)


class Finishes(Counter):
    """The requests to finish each task. The engine refuses a second, so its state would not show it."""

    def counted(self, app):
        async def serve(scope, receive, send):
            if scope["path"].endswith("/finish"):
                self[scope["path"]] += 1
            await app(scope, receive, send)

        return serve


class Chaos:
    def __init__(self, stack, seed, fault_rate, hang_rate):
        self.counts, self.faults = Counter(), []
        self.over = threading.Event()
        self._stack, self._fault_rate, self._hang_rate = stack, fault_rate, hang_rate
        self._random = random.Random(seed)

    def decide(self, request):
        luck = self._random.random()
        if luck >= self._fault_rate:
            return None
        self.counts["faults"] += 1
        fault = self._random.choice(("hang", "hang after") if luck < self._hang_rate else QUICK_FAULTS)
        self.faults.append((time.time(), fault, request))
        return fault

    def redeploy_and_refresh(self):
        """Two of these run side by side, so their refreshes overlap."""
        with FunctionProcess(self._stack.environment, "refresh") as refresh:
            while not self.over.is_set():
                self.counts["redeploys"] += 1
                for diagram in diagrams(self._random.choice(LANES), self.counts["redeploys"]):
                    self._stack.engine.deploy(diagram)
                with suppress(RuntimeError):
                    refresh({})
                    self.counts["refreshes"] += 1
                self.over.wait(1 - time.time() % 1)

    def kill_now_and_then(self, process):
        while not self.over.wait(self._random.uniform(2, 8)):
            process.kill()
            self.counts["kills"] += 1


def soak(
    emulator,
    issuer,
    *,
    operations,
    callers=50,
    claimants=6,
    seed=1,
    fault_rate=0.02,
    hang_rate=0.0002,
    wrap_engine=lambda app: app,
    **options,
):
    """Gives the figures. The claimants are among the callers. The options are those of the stack."""
    drawn = [CLAIM, *(diagram for lane in LANES for diagram in diagrams(lane))]
    options.setdefault("policy", f"shared_lanes = {list(LANES)}\n{OVERSEERS}")
    options |= {"keep_alive": True, "catalog_cache_seconds": 1, "listing": "all"}
    finishes = Finishes()
    options["wrap_engine"] = lambda app: wrap_engine(finishes.counted(app))
    with ExitStack() as running:
        stack = running.enter_context(proxied_stack(emulator, issuer, *drawn, **options))
        processes = [running.enter_context(FunctionProcess(stack.environment)) for _ in range(PROCESSES)]
        doomed, *lasting = processes
        gateway, chaos = Gateway(processes), Chaos(stack, seed, fault_rate, hang_rate)
        numbers = range(callers - claimants, callers)
        team = [Claimant(number, seed, stack, gateway, numbers) for number in numbers]
        people = [*(Caller(number, seed, stack, gateway) for number in range(numbers.start)), *team]
        tickets, memory = itertools.count(1), {}

        def work(number):
            for _ in range(number, operations, callers):
                people[number].work()
                if (ticket := next(tickets)) % (operations // 4) == 0:
                    memory[ticket] = round(max(process.megabytes() for process in lasting))

        began = time.monotonic()
        with deciding(stack.proxy, chaos.decide), ThreadPoolExecutor(callers + 3) as threads:
            beside = [threads.submit(chaos.redeploy_and_refresh) for _ in range(2)]
            beside.append(threads.submit(chaos.kill_now_and_then, doomed))
            try:
                list(threads.map(work, range(callers)))
            finally:
                chaos.over.set()
            for each in beside:
                each.result()

        for caller in people:
            caller.settle(stack.handler)

        counts = sum((caller.notes.counts for caller in people), chaos.counts + compare(people, stack.engine))
        counts["finished twice"] = sum(requests > 1 for requests in finishes.values())
        broken = violations(team, stack.engine, chaos.faults)
        counts["violations"] = sum(broken.values())
        counts["too slow"] = int(gateway.slowest >= 28)
        times = {"seconds": round(time.monotonic() - began), "slowest call": round(gateway.slowest, 1)}
        megabytes = [memory[ticket] for ticket in sorted(memory)]
        return dict.fromkeys(MUST_BE_ZERO, 0) | counts | times | {"megabytes": megabytes, "by rule": broken}


def compare(people, engine):
    held, counts = defaultdict(list), Counter()
    for instance in engine.instances():
        held[instance["startToken"].get("mark")].append(instance["createdAt"])
    for step in engine.steps(state="finished", flowNodeId=list({"Check", "Ship", "Wait", *STEPS})):
        mark = step["endToken"]["mark"]
        held[mark].append(step["finishedAt"])
        if step["processModelId"] == "Claim":
            counts["claim steps"] += 1
        else:
            counts["seen across lanes"] += MARK.match(mark)[1] != step["flowNodeLane"]
    for notes in (caller.notes for caller in people):
        for first in (mark for mark in notes.answers if mark + AGAIN in notes.answers):
            held[first], held[first + AGAIN] = sorted(held[first])[:1], sorted(held[first])[1:]
        for mark, answers in notes.answers.items():
            counts["writes"] += len(held[mark])
            found = {
                "doubled": len(held[mark]) > 1,
                "lost": "done" in notes.outcomes(mark) and not held[mark],
                "denied": bool(held[mark]) and is_denied(answers, min(held[mark])),
                "left unknown": notes.is_unknown(mark),
            }
            counts.update(name for name in found if found[name])
            if any(found.values()):
                print(mark, found, held[mark], answers, file=sys.stderr)
    return counts


def is_denied(answers, written_at):
    """Whether "not done" was said after the write, or was the last word on it."""
    since = min(datetime.fromisoformat(written_at).timestamp(), answers[-1][0])
    return any(told.outcome == "not done" for at, told in answers if at >= since)


def shortcomings(figures):
    found = [name for name in MUST_BE_ZERO if figures[name]]
    first, *_, last = figures["megabytes"]
    return found + (["memory"] if last > first * 1.1 else [])
