"""The tools that only read."""

from collections import Counter
from itertools import count

from benchmarks.rig.diagrams import LANE, word
from benchmarks.scale.office import RARE_TASKS
from processcube_mcp.tools.builtin.statistics import MAX_CASES
from tests.support.crowds import pages
from tests.support.files import PNG, pdf, stored, text_page

PAGE = 20


def tasks(office, meter):
    anna, mara, rita, lea, otto = (
        office.user(name, meter) for name in ("anna", "mara", "rita", "lea", "otto")
    )
    invoices, size = office.invoices, office.size
    cheapest = sorted(invoices, key=lambda invoice: invoice["amount"])[:PAGE]
    finished = 4 * size.batch
    for _ in range(finished // size.batch):
        office.user("bert", meter.instance).do(
            "finish-usertasks", tasks=[{"taskId": id} for id in office.tasks()]
        )

    def listed(user, **arguments):
        return [task for page in pages(user, limit=100, **arguments) for task in page]

    def first_page(user, **arguments):
        return user.do("query-userTasks", limit=PAGE, **arguments)["userTasks"]

    def data(tasks):
        return [task["data"] for task in tasks]

    def summary(user, **arguments):
        told = user.do("summarize-tasks", sum="amount", **arguments)
        return (told["total"], told["sum"]) == (len(invoices), sum(each["amount"] for each in invoices))

    def grouped():
        biggest = mara.do("summarize-tasks", groupBy="supplier")["groups"][0]
        return biggest["count"] == max(Counter(each["supplier"] for each in invoices).values())

    return {
        "the inbox's first page": lambda: data(first_page(mara)) == invoices[:PAGE],
        "the same in the clerks' lane": lambda: len(first_page(anna)) == PAGE,
        f"the same with only the last {RARE_TASKS} visible": lambda: len(listed(rita)) == RARE_TASKS,
        "the whole inbox, `brief`": lambda: len(listed(mara, brief=True)) == len(invoices),
        "`where`": lambda: data(listed(mara, where=[f"amount <= {cheapest[0]['amount']}"])) == cheapest[:1],
        "`text`": lambda: data(listed(mara, text=invoices[-1]["number"])) == invoices[-1:],
        "`sortBy`": lambda: data(first_page(mara, sortBy="amount")) == cheapest,
        "`whose: team`": lambda: data(first_page(lea, whose="team")) == invoices[:PAGE],
        "`whose: team`, an operator": lambda: len(first_page(otto, whose="team")) == PAGE,
        "`state: finished`, all pages": lambda: (
            len(listed(office.user("bert", meter), state="finished")) == finished
        ),
        "a sum": lambda: summary(mara),
        "a sum, `whose: team`": lambda: summary(lea, whose="team"),
        "counts by a data key": grouped,
        "the briefing": lambda: mara.do("get-briefing")["total"] == len(invoices),
        "an operator's briefing": lambda: otto.do("get-briefing")["total"] == 0,
        "a task with a form": lambda: anna.do("get-usertask", taskId=office.task("Large"))["schema"][
            "properties"
        ],
        "a mistyped task id": lambda: rita.refused("finish-usertask-rare", taskId="x"),
    }


def cases(office, meter):
    anna, mara, rita, emil = (office.user(name, meter) for name in ("anna", "mara", "rita", "emil"))
    instance = office.engine.instances(processModelId="Invoice")[0]
    oldest, number = instance["processInstanceId"], instance["startToken"]["number"]

    def found(user, **arguments):
        each = pages(user, "query-process-instances", "processInstances", **arguments)
        return [case["processInstanceId"] for page in each for case in page]

    def statistics(**arguments):
        return mara.do("process-statistics", **arguments)["cases"] == min(MAX_CASES, len(office.invoices))

    return {
        "the newest cases": lambda: anna.do("query-process-instances")["processInstances"],
        "the same with few visible": lambda: len(found(rita)) == RARE_TASKS,
        "finding a case": lambda: found(mara, text=number) == [oldest],
        "the same for one who started none": lambda: found(emil, text=number) == [],
        "one case": lambda: mara.do("get-process-instance", processInstanceId=oldest)["next"],
        "one process's statistics": lambda: statistics(processModelId="Invoice"),
        "all processes' statistics": statistics,
    }


def files(office, meter):
    anna, size, random = office.user("anna", meter), office.size, office.random
    text = " ".join(word(random) for _ in range(size.file_bytes // 10))
    # A comment stands in for a page's fonts and pictures, which are most of a real file.
    sheets = (
        text_page(f"Page {number}") + b"\n%" + random.randbytes(size.file_bytes // size.batch).hex().encode()
        for number in range(size.batch)
    )
    attached = [
        stored("a.png", PNG + random.randbytes(size.file_bytes), "image/png"),
        stored("a.txt", text.encode(), "text/plain"),
        stored("a.pdf", pdf(*sheets), "application/pdf"),
    ]
    holders = {file["name"]: office.task("Small", {"scan": file}) for file in attached}

    def read(name):
        return anna.call("read-attachment", taskId=holders[name], name=name)

    return {
        "a task with a file": lambda: anna.do("get-usertask", taskId=holders["a.png"])["data"]["scan"][
            "size"
        ],
        "reading an image": lambda: (
            attached[0]["data"] in [part.get("data") for part in read("a.png").result["content"]]
        ),
        "reading a text": lambda: read("a.txt").data["text"][:100] == text[:100],
        # Another process reads it, whose CPU time shows only as waiting.
        "reading a PDF": lambda: read("a.pdf").data["text"] == "Page 0",
    }


def catalogue(office, meter):
    anna, stack = office.user("anna", meter), office.scene.stack
    newcomers = (office.scene.user(meter, stack.token("nina", LANE, f"group{n}")) for n in count())
    return {
        "the tool list": anna.tools,
        "the same for rights not seen before": lambda: next(newcomers).tools(),
        "`whoami`": lambda: anna.do("whoami")["name"] == "anna",
        "finding a process": lambda: anna.do("search-processes", text="Rechnung prüfen")["processes"],
        "describing a process": lambda: anna.do("describe-process", processModelId="Large")["processModelId"],
        "a mistyped process id": lambda: anna.refused("start-process", processModelId="Rechnug"),
    }
