"""The product's handler, telling where its CPU goes when it is sent `{"profile": ...}`."""

import gc
import runpy
import signal
import time
from collections import Counter
from contextlib import nullcontext
from importlib import import_module

LIBRARIES = {
    "import the SDK": ["mcp.server.lowlevel"],
    "import botocore": ["botocore.session"],
    "import the other libraries": [
        "aws_lambda_powertools.metrics",
        "httpcore",
        "httpx",
        "jwt",
        "mangum",
    ],
}
STEPS = LIBRARIES | {
    "import the product": ["processcube_mcp.endpoint"],
    "make the clients, read `tools.py`": ["benchmarks.contenders.ours"],
}
GROUPS = {
    "the SDK and Mangum": ("mcp", "mcp_types", "mangum"),
    "httpx": ("httpx", "httpcore"),
    "botocore": (),
    "log and metric": ("aws_lambda_powertools",),
    "the product": ("processcube_mcp",),
}

gc.disable()
start = {"start Python": 1000 * time.process_time()}
# By its path, since importing it would import its package and so everything.
start_up = runpy.run_path("layers/core/processcube_mcp/endpoint/start_up.py")
for step, modules in STEPS.items():
    with start_up["models_deferred"]() if step in LIBRARIES else nullcontext():
        for module in modules:
            imported = import_module(module)
    start[step] = 1000 * time.process_time() - sum(start.values())
gc.enable()
samples = Counter()
began = {}


def sample(_, frame):
    """What a group calls, such as pydantic or anyio, counts as its own."""
    if frame.f_code.co_name == "select":
        return  # It waits, so the time was another thread's.
    while frame:
        package = frame.f_globals.get("__name__", "").partition(".")[0]
        if group := next((group for group, packages in GROUPS.items() if package in packages), None):
            samples[group] += 1
            return
        frame = frame.f_back


def shares():
    """Only this thread is sampled. The others run nothing but botocore."""
    here, everywhere = time.thread_time() - began["thread"], time.process_time() - began["process"]
    found = {group: samples[group] / max(1, samples.total()) * here / everywhere for group in GROUPS}
    return found | {"botocore": max(0.0, round(1 - here / everywhere, 2))}


def after_restore(event):
    """The first request's steps, one after another. Each finds the earlier ones' work done."""
    from inspect import getclosurevars

    inside = getclosurevars(imported.handler).nonlocals
    services, run = inside["services"], inside["loop"].run_until_complete
    token = event["headers"]["authorization"]
    steps = {
        "confirm the catalogue": lambda: run(services.catalog.get()),
        "fetch the keys, check the token": lambda: run(services.caller(token, calls_tool=False)),
        "build and render the list": lambda: imported.handler(event, None),
    }
    spent = {}
    for step, work in steps.items():
        before = time.process_time()
        result = work()
        spent[step] = 1000 * (time.process_time() - before)
    assert '"tools"' in result["body"]
    return spent


def handler(event, context):
    if event.get("profile") == "restore":
        return after_restore(event["event"])
    if event.get("profile") == "start":
        signal.signal(signal.SIGPROF, sample)
        signal.setitimer(signal.ITIMER_PROF, 0.001, 0.001)
        samples.clear()
        began.update(thread=time.thread_time(), process=time.process_time())
        return start
    if event.get("profile") == "stop":
        signal.setitimer(signal.ITIMER_PROF, 0)
        return shares()
    return imported.handler(event, context)
