"""Files, in the shape that the portal's file input sends."""

import base64
import mimetypes
import re
from collections.abc import Iterator, Sequence
from copy import deepcopy
from typing import Any, TypeGuard

from processcube_mcp import limits
from processcube_mcp.errors import ToolError
from processcube_mcp.forms.errors import InvalidValue
from processcube_mcp.forms.file_formats import is_mere_text, promises_binary
from processcube_mcp.forms.structures import sendable, unwrap
from processcube_mcp.json_values import Json, objects_in
from processcube_mcp.language import quote, say
from processcube_mcp.text import as_text

_DATA_URL = re.compile(r"data:(?P<type>[^;,]*)[^,]{0,100};base64,")
# Ids and dates are valid base64 by chance.
_ID = re.compile(r"[0-9a-fA-F-]+")
_PLACE = re.compile(r"\S*[/\\]")
_BASE64 = re.compile(r"(data:[^,]*,)?[A-Za-z0-9+/=_\r\n-]*")
_MEDIA_TYPE = re.compile(r"(application|audio|font|image|message|model|text|video)/")
_EXTENSION = re.compile(r"\.[A-Za-z]\w{1,7}$")
_MAX_WORD_CHARACTERS = 64
# It is no base64, and has no word that a search could find.
_LEFT_OUT = "…"


def to_files(value: object, *, multiple: bool, held: Sequence[Json] = ()) -> Json | list[Json]:
    """`held` are the process's own files, which pass as they are."""
    value = sendable(unwrap(value))
    given: list[Any] = value if isinstance(value, list) else [value]
    files = [deepcopy(each) if each in held else _file(each) for each in given]
    if sum(without_bytes(file)["size"] for file in files) > limits.FILE_BYTES:
        size = f"{limits.FILE_BYTES // 2**20} MiB"
        raise InvalidValue(
            f"ist größer als {size} und damit hier zu groß. Bitte die Aufgabe im Portal abschließen.",
            f"is larger than {size} and cannot be sent from here. Finish this task in the portal.",
        )
    if multiple:
        return files
    if len(files) != 1:
        raise InvalidValue("muss genau eine Datei sein.", "must be exactly one file.")
    return files[0]


def _file(value: object) -> dict[str, Any]:
    given = value if isinstance(value, dict) else {}
    name, media_type, data, text = (
        member if isinstance(member := given.get(key), str) else None
        for key in ("name", "type", "data", "text")
    )
    if not name or (data is None and text is None) or (data and text):
        raise InvalidValue(
            "ist keine Datei. Bitte ein Objekt mit name und entweder data (Base64) oder text senden; "
            "Pfade und Links werden nicht geladen.",
            "is not a file. Send an object with name and either data (base64) or text; "
            "paths and links are not fetched.",
        )
    if data and (url := _DATA_URL.match(data[:300])):
        media_type, data = media_type or url["type"], data[url.end() :]
    content = text.encode() if text else _decode(data or "")
    if promises_binary(name, media_type or "") and (text or is_mere_text(content, name)):
        raise _mere_text()
    file = {
        "name": name,
        "size": len(content),
        "type": media_type or _type_by_name(name),
        "data": base64.b64encode(content).decode(),
    }
    # `lastModified` gets no default, since a repeated call has to give the same values.
    return file | {"lastModified": given["lastModified"]} if type(given.get("lastModified")) is int else file


def refuse_texts_as_files(value: Any, held: Sequence[Json]) -> None:
    """For data that passes unconverted, in which a file may lie at any depth."""
    for file in objects_in(value):
        name, data = file.get("name"), file.get("data")
        if not (isinstance(name, str) and isinstance(data, str)) or file in held or _ID.fullmatch(data):
            continue
        url = _DATA_URL.match(data[:300])
        if not promises_binary(name, as_text(file.get("type") or (url and url["type"]))):
            continue
        try:
            is_text = is_mere_text(content_of(file), name)
        except ValueError:
            # A link or a path is the process's own way to name a file.
            is_text = len(data.split()) > 1 and not _PLACE.match(data)
        if is_text:
            raise _mere_text(f"enthält {quote(name)}. Das ", f"holds {quote(name)}, which ")


def _mere_text(german: str = "", english: str = "") -> InvalidValue:
    return InvalidValue(
        f"{german}ist reiner Text, aber Name oder Typ versprechen ein anderes Format. Die echte Datei als "
        "data senden, oder den Text als .txt.",
        f"{english}is plain text, but its name or type promises another format. Send the real file as data, "
        "or the text as a .txt file.",
    )


def _decode(data: str) -> bytes:
    try:
        return base64.b64decode("".join(data.split()), validate=True)
    except ValueError:
        raise InvalidValue(
            "hat in data kein Base64. Reiner Text gehört in text.",
            "has data that is not base64. Plain text belongs in text.",
        ) from None


def is_file(value: object) -> TypeGuard[dict[str, Any]]:
    """Whether a value has the shape in which the portal stores a file."""
    return (
        isinstance(value, dict)
        and isinstance(value.get("name"), str)
        and isinstance(value.get("data"), str)
        and ("size" in value or ("type" in value and not _is_plain_record(value)))
        and bool(_BASE64.fullmatch(value["data"][:400]))
    )


def _is_plain_record(value: Json) -> bool:
    """A short word is base64 by chance, and beside a type such as "IBAN" it must show."""
    kind = as_text(value["type"])
    return bool(kind) and "/" not in kind and len(value["data"]) <= _MAX_WORD_CHARACTERS


def without_bytes(value: Any) -> Any:
    """Process data as results show it, with each file as its name, type and size."""
    if not isinstance(value, dict):
        return list(map(without_bytes, value)) if isinstance(value, list) else value
    if is_file(value):
        data = value["data"].rpartition(",")[2].rstrip("=")
        size = value["size"] if type(value.get("size")) is int else len(data) * 3 // 4
        shown = {key: item for key, item in value.items() if key not in ("data", "lastModified")}
        shown["size"] = size
        # Any other shape could not be told from plain data if it were sent back.
        return shown if _is_shown_file(shown) else shown | {"data": _LEFT_OUT}
    return {key: without_bytes(item) for key, item in value.items()}


def refuse_shown_files(value: Any, held: Any) -> None:
    """The case would go on without their content. What `held` itself has in that form is no loss."""
    for file in filter(_is_shown_file, objects_in(value)):
        if file not in objects_in(held, limit=None):
            name = quote(file["name"])
            raise InvalidValue(
                f"enthält die Datei {name} ohne Inhalt. Mit data (Base64) senden oder weglassen.",
                f"holds the file {name} without its content. Send its data (base64) or omit it.",
            )


def _is_shown_file(value: Json) -> bool:
    """Whether an object is just what `without_bytes` leaves of a file."""
    if "name" not in value or type(value.get("size")) is not int:
        return False
    if value.keys() != {"name", "type", "size"}:
        return value.get("data") == _LEFT_OUT
    # A browser gives no type to a file that it does not know, such as an Outlook message.
    kind = as_text(value["type"])
    return bool(_MEDIA_TYPE.match(kind) if kind else _EXTENSION.search(as_text(value["name"])))


def with_bytes(value: Any, data: Any) -> Any:
    """Puts back each file of `data` that a caller has repeated as results show it, so that none is lost."""
    files = [(without_bytes(file), file) for _, file in files_in(data)]

    def restored(item: Any) -> Any:
        if isinstance(item, list):
            return list(map(restored, item))
        if not isinstance(item, dict):
            return item
        meant = {file["data"]: file for shown, file in files if shown == item}
        if len(meant) > 1:
            name = quote(item["name"])
            raise ToolError(
                say(
                    f"Mehrere Dateien heißen {name} und sind gleich groß. Das Feld weglassen, "
                    "um sie zu behalten.",
                    f"Several files are called {name} and have this size. Leave the field out to keep them.",
                )
            )
        return meant.popitem()[1] if meant else {key: restored(each) for key, each in item.items()}

    return restored(value) if files else value


def files_in(value: Any, path: str = "") -> Iterator[tuple[str, dict[str, Any]]]:
    """Each file at any depth, with its JSON Pointer."""
    if is_file(value):
        yield path, value
    elif isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from files_in(item, f"{path}/{str(key).replace('~', '~0').replace('/', '~1')}")


def content_of(file: dict[str, Any]) -> bytes:
    """Raises ValueError. A process may have stored a data URL, or base64 for URLs."""
    data = "".join(file["data"].rpartition(",")[2].split()).rstrip("=")
    return base64.b64decode(data + "=" * (-len(data) % 4), altchars=b"-_", validate=True)


def media_type_of(file: dict[str, Any]) -> str:
    claimed = (
        file["type"].partition(";")[0].strip().lower()[:100] if isinstance(file.get("type"), str) else ""
    )
    return claimed or _type_by_name(file["name"])


def _type_by_name(name: str) -> str:
    # The slash keeps a name such as "data:…" from being read as a URL.
    return mimetypes.guess_type(f"/{name}")[0] or "application/octet-stream"
