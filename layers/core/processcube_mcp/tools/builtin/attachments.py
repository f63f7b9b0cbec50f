"""Reading a file in a task's data or in a case. No other tool gives a model a file's content."""

import base64
import unicodedata
from typing import Annotated, NamedTuple

from pydantic import Field

from processcube_mcp.access.rules import Access
from processcube_mcp.access.task import Task
from processcube_mcp.attachments.content import Broken, Image, NotReadable, Page, read
from processcube_mcp.errors import ToolError
from processcube_mcp.forms.files import content_of, files_in, media_type_of
from processcube_mcp.json_values import Json, present
from processcube_mcp.language import quote, say
from processcube_mcp.limits import FILE_BYTES
from processcube_mcp.tools.base import Session, builtin
from processcube_mcp.tools.presentation.for_views import FILE_KEY, ForView
from processcube_mcp.tools.result import IMAGE_KEY, Result

MAX_LISTED = 20


class Attachment(NamedTuple):
    # Tells files of one name apart.
    path: str
    file: Json
    task: Task | None


@builtin("read-attachment", "Read a file", read_only=True)
async def read_attachment(
    session: Session,
    name: Annotated[str, "The file's name."],
    task_id: Annotated[str | None, "The task that has it."] = None,
    process_instance_id: Annotated[str | None, "Or the instance."] = None,
    page: Annotated[int, Field(ge=1, le=1_000_000), "From 1."] = 1,
    for_view: ForView = False,
) -> Result:
    """Read an attached image, text or PDF."""
    _, file, task = _chosen(await _attachments(session, task_id, process_instance_id), name)
    links, media_type = session.links, media_type_of(file)
    link = present({"link": links and (links.url("t", task.id) if task else links.url("cases"))})
    subject = say(f"Die Datei {quote(file['name'], 200)}", f"The file {quote(file['name'], 200)}")
    advice = say(" Die Person kann sie über link öffnen.", " The person can open it through link.") * bool(
        link
    )
    try:
        content = content_of(file)
    except ValueError:
        cause = say("ist beschädigt: Sie ist kein Base64.", "is damaged: it is not base64.")
        raise ToolError(f"{subject} {cause}", name=file["name"], code="broken_file") from None
    facts = {"name": file["name"], "type": media_type, "size": len(content)}
    if for_view:
        return _piece(content, page, facts | link)
    # Only a deployer's code calls with neither, and it may do with the bytes what we cannot.
    if not session.over_mcp and session.call_id is None:
        facts["data"] = _encoded(content)
    try:
        found = await read(content, media_type, page)
        if isinstance(found, Image) and not session.over_mcp:
            raise NotReadable(
                say("ist ein Bild, und hier geht nur Text.", "is an image, and only text can be given here.")
            )
    except NotReadable as cause:
        return Result(f"{subject} {cause}{advice}", facts | link)
    except Broken as cause:
        raise ToolError(f"{subject} {cause}{advice}", name=file["name"], code="broken_file", **link) from None
    if isinstance(found, Image):
        image = {"data": _encoded(content), "mimeType": found.media_type}
        return Result(subject + say(" ist dieses Bild.", " is this image."), facts, meta={IMAGE_KEY: image})
    return _show_page(found, page, subject, facts, Result(advice.strip(), link))


def _show_page(found: Page, number: int, subject: str, facts: Json, where_else: Result) -> Result:
    if number > found.pages:
        cause = say(
            f"hat keine Seite {number}. Seiten: {found.pages}.",
            f"has no page {number}. Pages: {found.pages}.",
        )
        raise ToolError(f"{subject} {cause}", name=facts["name"], pages=found.pages)
    following = {"nextPage": number + 1} if number < found.pages else {}
    message = subject + say(f", Seite {number} von {found.pages}.", f", page {number} of {found.pages}.")
    result = Result(message, facts | {"page": number, "pages": found.pages, **following, "text": found.text})
    if found.is_cut:
        cut = say("Die Seite ist zu lang und gekürzt.", "The page is too long, and is cut.")
        return result.followed_by(Result(cut, {"cut": True})).followed_by(where_else)
    if not found.text and facts["size"]:
        scan = say("Sie enthält keinen Text, wohl als Scan.", "It holds no text, probably as it is a scan.")
        return result.followed_by(Result(scan)).followed_by(where_else)
    return result


def _piece(content: bytes, number: int, facts: Json) -> Result:
    """A file from the portal may be larger than a reply, so a view fetches it in pieces."""
    end = number * FILE_BYTES
    following = {"nextPage": number + 1} if end < len(content) else {}
    return Result(data=facts | following, meta={FILE_KEY: _encoded(content[end - FILE_BYTES : end])})


def _encoded(content: bytes) -> str:
    return base64.b64encode(content).decode()


async def _attachments(session: Session, task_id: str | None, instance_id: str | None) -> list[Attachment]:
    engine = session.engine
    if task_id:
        task = await engine.tasks.waiting(task_id, Access.READ)
        return [Attachment(path, file, task) for path, file in files_in(task.data, "/data")]
    if not instance_id:
        raise ToolError(
            say("Bitte taskId oder processInstanceId angeben.", "Give taskId or processInstanceId.")
        )
    progress = await engine.instances.progress(instance_id)
    own = await engine.instances.own_data(progress.instance, progress.case)
    parts = {"payload": own.payload} if own else {}
    if own and progress.instance.state == "finished":
        parts["result"] = own.result
    tasks = [seen.task for seen in progress.waiting if seen.task]
    return [Attachment(path, file, None) for path, file in files_in(parts)] + [
        Attachment(path, file, task) for task in tasks for path, file in files_in(task.data, f"/{task.id}")
    ]


def _chosen(attachments: list[Attachment], name: str) -> Attachment:
    named = (
        [each for each in attachments if each.path == name]
        or [each for each in attachments if each.file["name"] == name]
        or [each for each in attachments if _loosely(each.file["name"]) == _loosely(name)]
    )
    # A process often carries one file under several keys.
    if len(distinct := list({each.file["data"]: each for each in named}.values())) == 1:
        return distinct[0]
    if distinct:
        paths = ", ".join(quote(each.path, 300) for each in distinct[:MAX_LISTED])
        raise ToolError(
            say(
                f"Mehrere Dateien heißen {quote(name)}. Als name einen dieser Pfade senden: {paths}.",
                f"Several files are called {quote(name)}. Send one of these paths as name: {paths}.",
            ),
            paths=[each.path for each in distinct[:MAX_LISTED]],
        )
    names = list(dict.fromkeys(quote(each.file["name"], 200) for each in attachments))[:MAX_LISTED]
    listed = ", ".join(names) or say("keine", "none")
    raise ToolError(
        say(
            f"Es gibt hier keine Datei {quote(name)}. Vorhanden: {listed}.",
            f"There is no file {quote(name)} here. Files: {listed}.",
        ),
        code="no_such_file",
    )


def _loosely(name: str) -> str:
    """macOS spells an umlaut with two characters, and a model with one."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())
