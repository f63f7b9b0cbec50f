"""A file's content reaches a model through read-attachment, and in no other way."""

import base64
import io
import json
import os
import struct

import pytest
from pypdf import PdfWriter
from pypdf.generic import NullObject, read_object

from processcube_mcp import Context, limits
from tests.support.diagrams import field
from tests.support.files import PNG, pdf, stored, text_page
from tests.support.office import answer_to, one_task, open_task
from tests.support.own_tools import serve, tools  # noqa: F401

# ruff: noqa: F811
PDF = "application/pdf"
RECEIPT = stored("receipt.png", PNG, "image/png")
SHOWN = {key: RECEIPT[key] for key in ("name", "type", "size")}


@pytest.fixture
def read(make_stack):
    stack = make_stack(one_task())

    def read(file, **arguments):
        task = open_task(stack, payload={"files": [file]})
        return stack.user("anna").call("read-attachment", taskId=task, name=file["name"], **arguments)

    return read


def locked():
    writer, out = PdfWriter(clone_from=io.BytesIO(pdf(text_page("secret")))), io.BytesIO()
    writer.encrypt("password", algorithm="AES-256")
    writer.write(out)
    return out.getvalue()


def test_an_image_is_an_image_whatever_it_claims_to_be(read):
    reply = read(RECEIPT | {"type": "image/jpeg"})
    assert reply.result["content"][1] == {"type": "image", "mimeType": "image/png", "data": RECEIPT["data"]}
    assert json.dumps(reply.result).count(RECEIPT["data"]) == 1


def test_the_largest_image_fits_a_reply(read):
    assert read(stored("a.png", PNG.ljust(limits.IMAGE_BYTES))).result["content"][1]["type"] == "image"


def test_a_text_is_read_in_its_encoding_and_in_pages(read):
    for encoding in ("utf-8", "utf-8-sig", "utf-16", "cp1252"):
        assert read(stored("a.csv", "Müller;5 €".encode(encoding))).data["text"] == "Müller;5 €"
    text = '"\n' * 15_000
    first, second = (read(stored("a.txt", text.encode()), page=page).data for page in (1, 2))
    assert (first["text"] + second["text"], first["nextPage"], "nextPage" in second) == (text, 2, False)


def test_a_pdf_is_read_page_by_page(read):
    file = stored("a.pdf", pdf(text_page("Total 12.50"), text_page("Terms")), PDF)
    assert read(file).data.items() >= {"text": "Total 12.50", "pages": 2, "nextPage": 2}.items()
    assert read(file, page=2).data["text"] == "Terms"
    assert "'a.pdf' has no page 3" in read(file, page=3).data["error"]


def test_what_was_typed_into_a_pdf_is_read_with_its_page(read):
    writer, out = PdfWriter(clone_from=io.BytesIO(pdf(text_page("Claim"), text_page("Terms")))), io.BytesIO()
    choice = b"/Subtype/Widget/Parent<</FT/Btn/T(Paid by)/V/Card>>"
    for entries in [
        b"/Subtype/Widget/FT/Tx/T(f1)/TU(Amount)/V(42,50)",
        choice,
        choice,
        b"/Subtype/Widget/FT/Ch/T(Meals)/V[(Lunch)(Dinner)]",
        b"/Subtype/Widget/FT/Tx/T(Empty)",
        b"/Subtype/Widget/FT/Tx/T(Hidden)/V(unseen)/F 2",
        b"/Subtype/Widget/FT/Sig/T(Signature)/V<</Contents(bytes)>>",
        b"/Subtype/FreeText/Contents(Tip included)",
    ]:
        writer.add_annotation(0, read_object(io.BytesIO(b"<<%b>>" % entries), writer))
    writer.pages[0]["/Annots"].append(NullObject())
    writer.write(out)
    file = stored("claim.pdf", out.getvalue(), PDF)
    lines = ["Claim", "Amount: 42,50", "Paid by: Card", "Meals: Lunch, Dinner", "Tip included"]
    assert read(file).data["text"].splitlines() == lines
    assert read(file, page=2).data["text"] == "Terms"


def jpeg(width, height):
    def frame(*sides):
        return b"\xff\xc2\x00\x0b\x08" + struct.pack(">HH", *sides) + b"\x01\x01\x11\x00"

    thumbnail = b"\xff\xd8" + frame(1, 1) + b"\xff\xd9"
    exif = b"\xff\xe1" + (len(thumbnail) + 2).to_bytes(2) + thumbnail
    return b"\xff\xd8" + exif + b"\xff" + frame(height, width) + b"\xff\xd9"


def webp(kind, header):
    return b"RIFF\0\0\0\0WEBP" + kind + bytes(4) + header


def test_each_kind_of_image_is_held_to_the_longest_side_that_models_take(read):
    for image in [
        jpeg,
        lambda w, h: PNG[:16] + struct.pack(">II", w, h) + PNG[24:],
        lambda w, h: b"GIF89a" + struct.pack("<HH", w, h) + b"\x00;",
        lambda w, h: webp(b"VP8 ", b"\0\0\0\x9d\x01\x2a" + struct.pack("<HH", w, h)),
        lambda w, h: webp(b"VP8L", b"\x2f" + struct.pack("<I", w - 1 | (h - 1) << 14 | 1 << 28)),
        lambda w, h: webp(b"VP8X", bytes(4) + b"".join((n - 1).to_bytes(3, "little") for n in (w, h))),
    ]:
        assert read(stored("a", image(8_000, 8_000))).result["content"][1]["type"] == "image"
        for sides in [(8_001, 1), (1, 8_001)]:
            assert "too large" in read(stored("a", image(*sides))).data["message"]


def test_what_only_a_person_can_read_gives_the_link_and_says_why(read):
    for file, why in [
        (stored("scan.pdf", pdf(b"0 0 9 9 re f"), PDF), "scan"),
        (stored("locked.pdf", locked(), PDF), "password"),
        (stored("a.zip", b"PK\x03\x04\x00", "application/zip"), "application/zip"),
        (stored("heavy.png", PNG.ljust(limits.IMAGE_BYTES + 1)), "too large"),
    ]:
        facts = read(file).data
        assert file["name"] in facts["message"] and why in facts["message"] and "/t/" in facts["link"]


def test_a_broken_file_is_an_error_that_names_it(read):
    for file in [
        stored("half.pdf", pdf(text_page("x"))[:90], PDF),
        stored("none.pdf", b"\x00\x01", PDF),
        stored("half.png", PNG[:40], "image/png"),
        stored("half.jpg", jpeg(9, 9)[:-2], "image/jpeg"),
        RECEIPT | {"data": "AAAAA"},
    ]:
        assert f"'{file['name']}' is damaged" in read(file).data["error"]


@pytest.mark.parametrize(
    ("limit", "value", "page"),
    [("PDF_MEMORY_BYTES", 130 * 2**20, b" " * 70_000_000), ("PDF_SECONDS", 1, text_page("x ") * 200_000)],
    ids=["memory", "time"],
)
def test_a_small_pdf_that_unfolds_is_stopped(read, monkeypatch, limit, value, page):
    monkeypatch.setattr(limits, limit, value)
    error = read(stored("bomb.pdf", pdf(page), PDF)).data["error"]
    assert "'bomb.pdf' takes too much time or memory" in error


def test_a_pdf_s_reader_is_ended_by_the_clock(read, monkeypatch, tmp_path):
    stalled, pid = tmp_path / "python", tmp_path / "pid"
    stalled.write_text(f"#!/bin/sh\necho $$ > {pid}\nexec sleep 40\n")
    stalled.chmod(0o700)
    monkeypatch.setattr("sys.executable", str(stalled))
    monkeypatch.setattr(limits, "PDF_SECONDS", 1)
    assert "takes too much time" in read(stored("slow.pdf", pdf(text_page("x")), PDF)).data["error"]
    with pytest.raises(ProcessLookupError):
        os.kill(int(pid.read_text()), 0)


def test_files_of_one_name_are_told_apart_by_their_paths(make_stack):
    stack = make_stack(one_task())
    one, two = (stored("Bu\u0308ro.txt", text) for text in (b"one", b"two"))
    user, at = stack.user("anna"), {"taskId": open_task(stack, payload={"a/b": [one, two], "copy": one})}
    paths = user.call("read-attachment", name="büro.txt", **at).data["paths"]
    assert {user.do("read-attachment", name=path, **at)["text"] for path in paths} == {"one", "two"}
    assert "no file 'x' here. Files: 'Bu\u0308ro.txt'." in user.refused("read-attachment", name="x", **at)


def test_a_payloads_file_is_its_starters_alone(make_stack):
    stack = make_stack(one_task(lane="manager"))
    started = stack.user("anna").do("P", payload={"file": stored("a.txt", b"mine")})
    asked = {"processInstanceId": started["processInstanceId"], "name": "a.txt"}
    assert stack.user("anna").do("read-attachment", **asked)["text"] == "mine"
    assert "Files: none" in stack.user("otto", "operator").refused("read-attachment", **asked)


def test_a_view_gets_a_file_that_is_larger_than_a_reply_in_pieces(read):
    file = stored("big.bin", bytes(range(256)) * 20_000)
    first, second = (read(file, forView=True, page=page) for page in (1, 2))
    assert first.meta["processcube/file"] + second.meta["processcube/file"] == file["data"]
    assert (first.data["nextPage"], "nextPage" in second.data, len(first.text) < 500) == (2, False, True)


def test_own_code_gets_the_bytes_and_the_openai_routes_a_link(serve, tools):
    @tools.tool(read_only=True)
    async def weigh(task: str, ctx: Context) -> int:
        """Counts bytes."""
        file = await ctx.engine.call("read-attachment", taskId=task, name="receipt.png")
        return len(base64.b64decode(file["data"]))

    stack = serve(one_task())
    user, task = stack.user("anna"), open_task(stack, payload={"file": RECEIPT})
    assert user.do("weigh", task=task) == {"result": len(PNG)}
    function = {"name": "read-attachment", "arguments": json.dumps({"taskId": task, "name": "receipt.png"})}
    for id in ("1", ""):
        text = user.http("POST", "/openai/tool-calls", json=[{"id": id, "function": function}]).text
        assert f"/t/{task}" in text and "only text" in text and RECEIPT["data"] not in text


def test_no_default_preview_question_or_proposal_holds_bytes(make_stack):
    fields = field("one", "file"), field("order", "object"), field("kept", "hidden"), field("new", "file")
    fields += (field("text", "paragraph", default="See ${JSON.stringify(token.current.one)}"),)
    stack = make_stack(one_task("P", *fields), policy='confirm = ["finish-usertask-work"]')
    task = open_task(stack, payload={"one": RECEIPT, "order": {"scan": RECEIPT}, "kept": [RECEIPT]})
    user, asked = stack.user("anna"), stack.user("anna", capabilities={"elicitation": {"form": {}}})
    form = user.do("get-usertask", taskId=task, proposed={"new": RECEIPT}, forView=True)
    for seen in [
        form,
        user.do("get-usertask", taskId=task),
        user.do("finish-usertasks", tasks=[{"taskId": task}], preview=True),
        asked.call("finish-usertask", taskId=task).result["inputRequests"],
    ]:
        assert "receipt.png" in str(seen) and RECEIPT["data"][:20] not in str(seen)


def test_the_largest_file_fits_a_request(make_stack):
    stack = make_stack(one_task("P", field("scan", "file")))
    task, values = open_task(stack), {"scan": stored("a.bin", bytes(limits.FILE_BYTES))}
    stack.user("anna").do("finish-usertask", taskId=task, values=values)
    assert answer_to(stack, task) == values


def test_a_search_finds_a_files_name_and_not_its_bytes(make_stack):
    stack = make_stack(one_task())
    open_task(stack, payload={"file": RECEIPT})
    found = (
        stack.user("anna").do("query-userTasks", text=text) for text in ("receipt", RECEIPT["data"][:36])
    )
    assert [len(each["userTasks"]) for each in found] == [1, 0]


def test_a_file_that_is_repeated_as_it_was_shown_keeps_its_bytes(make_stack):
    stack = make_stack(one_task("P", field("one", "file"), field("order", "object")))
    user, task = stack.user("anna"), open_task(stack, payload={"one": RECEIPT, "order": {"scan": RECEIPT}})
    user.do("finish-usertask", taskId=task, values={"one": SHOWN, "order": {"scan": SHOWN, "ok": 1}})
    assert answer_to(stack, task) == {"one": RECEIPT, "order": {"scan": RECEIPT, "ok": 1}}

    twin = stored("receipt.png", PNG[::-1], "image/png")
    task = open_task(stack, payload={"order": {"scans": [RECEIPT, twin]}})
    assert "Several files" in user.refused(
        "finish-usertask", taskId=task, values={"order": {"scans": [SHOWN]}}
    )


def test_fields_called_name_type_and_data_are_not_taken_for_a_file(make_stack):
    process = one_task("P", field("name"), field("type"), field("data"))
    stack = make_stack(process, policy='confirm = ["finish-usertask-work"]')
    account = {"name": "Meier", "type": "IBAN", "data": "DE02120300000000202051"}
    anna, task = (
        stack.user("anna", capabilities={"elicitation": {"form": {}}}),
        open_task(stack, payload=account),
    )
    assert account["data"] in str(anna.call("finish-usertask", taskId=task).result["inputRequests"])
    assert anna.do("get-usertask", taskId=task)["data"] == account
