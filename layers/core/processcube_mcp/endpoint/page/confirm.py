"""/confirm/<id>: a person reads the question about a marked action, and answers it."""

from html import escape

from fastapi import Request, Response

from processcube_mcp.auth.oauth.pages import PageError
from processcube_mcp.auth.oauth.protocol import OAuthError, read_form
from processcube_mcp.auth.tokens import Refusal
from processcube_mcp.endpoint.page import welcome
from processcube_mcp.endpoint.page.frame import render
from processcube_mcp.endpoint.page.session import Session, check_csrf, read_session
from processcube_mcp.endpoint.services import Services
from processcube_mcp.json_values import as_json
from processcube_mcp.language import say
from processcube_mcp.settings import Settings
from processcube_mcp.tools.prepared import Answer, Prepared, is_worth_retrying
from processcube_mcp.tools.presentation.for_views import NOT_DONE_KEY
from processcube_mcp.tools.result import Outcome, Result

UNCLEAR = (Outcome.UNKNOWN, Outcome.INCOMPLETE)


async def confirm(services: Services, request: Request) -> Response:
    settings, id = services.settings, request.path_params["id"]
    if not (session := await read_session(services, request)):
        return welcome.sign_in_page(settings, request)
    yes = await _read_answer(settings, request, session) if request.method == "POST" else None
    confirmations = services.confirmations(session.caller)
    prepared, earlier = await confirmations.read(id) if confirmations else (None, None)
    if confirmations and prepared and not earlier:
        if yes is None:
            title = say("Bitte bestätigen", "Please confirm")
            return _page(settings, session, title, _questions(prepared) + _buttons(session))
        if answer := await confirmations.answer(id, prepared, yes=yes):
            again = answer.result and is_worth_retrying(answer.result)
            title, told = _outcome(answer)
            body = told + _questions(prepared) + (_buttons(session) if again else _way_on())
            return _page(settings, session, title, body)
        _, earlier = await confirmations.read(id)
    if earlier:
        title = say("Schon beantwortet", "Already answered")
        once = say(
            "Dieser Link wurde schon benutzt und tut nichts mehr.",
            "This link was already used, and does nothing more.",
        )
        return _page(settings, session, title, f"<p>{once}</p>{_outcome(earlier)[1]}{_way_on()}", 410)
    title = say("Diese Bestätigung gilt nicht", "This confirmation is not valid")
    advice = say(
        "Sie ist abgelaufen oder gehört jemand anderem. Es wurde nichts geändert. "
        "Prüfen Sie, als wer Sie angemeldet sind, oder lassen Sie sich einen neuen Link geben.",
        "It has expired, or belongs to someone else. Nothing was changed. "
        "Check who you are signed in as, or ask for a new link.",
    )
    return _page(settings, session, title, f"<p>{advice}</p>{_way_on()}", 404)


async def _read_answer(settings: Settings, request: Request, session: Session) -> bool:
    try:
        form = await read_form(request)
        check_csrf(settings, request, session.csrf_token, form.get("csrf"))
        return form.require("answer") == "yes"
    except (OAuthError, Refusal):
        raise PageError(
            say("Ihre Antwort wurde nicht angenommen", "Your answer was not accepted"),
            say(
                "Die Seite war veraltet. Es wurde nichts geändert. Bitte öffnen Sie den Link noch einmal.",
                "That page was out of date. Nothing was changed. Please open the link again.",
            ),
            status=403,
        ) from None


def _page(settings: Settings, session: Session, title: str, body: str, status: int = 200) -> Response:
    main = f'<main class="card confirm"><h1>{title}</h1>{body}</main>'
    return render(settings, title, main, session=session, status=status)


def _questions(prepared: Prepared) -> str:
    def section(question: str) -> str:
        first, *lines = question.split("\n")
        about = "".join(f"<p>{escape(line)}</p>" for line in lines if not line.startswith("- "))
        values = _list([line[2:] for line in lines if line.startswith("- ")])
        return f'<section class="question"><h2>{escape(first)}</h2>{about}{values}</section>'

    return "".join(section(each) for joined in prepared.questions for each in joined.split("\n\n"))


def _buttons(session: Session) -> str:
    advice = say(
        "Sagen Sie nur Ja, wenn Sie genau das wollen. Es geschieht dann sofort, in Ihrem Namen.",
        "Say yes only if you want exactly this. It is then done at once, in your name.",
    )
    return f"""<p>{advice}</p>
<form class="answers" method="post">
<input type="hidden" name="csrf" value="{session.csrf_token}">
<button class="primary" name="answer" value="yes">{say("Ja, so ausführen", "Yes, do this")}</button>
<button name="answer" value="no">{say("Nein", "No")}</button>
</form>"""


def _way_on() -> str:
    return f'<p><a class="button" href="/inbox">{say("Zu Ihren Aufgaben", "Go to your tasks")}</a></p>'


def _outcome(answer: Answer) -> tuple[str, str]:
    """A title, and the HTML that explains it."""
    if not answer.yes:
        told = say("Sie haben Nein gesagt. Es wurde nichts geändert.", "You said no. Nothing was changed.")
        return say("Abgelehnt", "Declined"), _notice("plain", told)
    if not (result := answer.result):
        told = say(
            "Sie haben Ja gesagt, und das Ergebnis steht noch aus. Laden Sie die Seite gleich neu, "
            "oder fragen Sie Ihren Assistenten.",
            "You said yes, and the outcome is not known yet. Reload this page in a moment, "
            "or ask your assistant.",
        )
        return say("Wird ausgeführt", "Under way"), _notice("plain", told)
    if result.data.get("outcome") in UNCLEAR and result.is_error:
        told = say(
            "Es ist unklar, ob das ganz ausgeführt wurde. Bitte den Stand prüfen, bevor Sie es wiederholen.",
            "It is unclear whether all of this was done. Check where it stands before you repeat it.",
        )
        return _unclear_title(), _notice("bad", told)
    if result.is_error:
        return say("Nicht ausgeführt", "Not done"), _notice("bad", _why_not(result.message, result.data))
    return _receipt(result)


def _receipt(result: Result) -> tuple[str, str]:
    rows = result.data.get("results")
    rows = [row for row in rows if isinstance(row, dict)] if isinstance(rows, list) else []
    failures = [_why_not(str(row["error"]), row) for row in rows if "error" in row]
    by_hook = [str(row.get("message", "")) for row in rows if row.get("outcome") == Outcome.ANSWERED_BY_HOOK]
    # A deployer's tool may answer with facts alone.
    told = result.message.removesuffix(say(" Siehe results.", " See results.")) or as_json(result.data)
    if result.meta.get(NOT_DONE_KEY):
        return say("Nicht wie gefragt ausgeführt", "Not done as asked"), _notice("plain", told)
    if any("error" in row and row.get("outcome") in UNCLEAR for row in rows):
        return _unclear_title(), _notice("bad", told, failures)
    if failures or by_hook:
        failures += filter(None, by_hook)
        return say("Nicht alles ausgeführt", "Not all was done"), _notice("bad", told, failures)
    has_failed = any(each.get("state") == "error" for each in (result.data, *rows))
    return say("Erledigt", "Done"), _notice("bad" if has_failed else "good", told)


def _unclear_title() -> str:
    return say("Ausgang unklar", "Outcome unclear")


def _why_not(message: str, facts: dict[str, object]) -> str:
    """A result's sentence is for a model, so the common refusals get one for a person."""
    if facts.get("needsConfirmation") or facts.get("faults"):
        return say(
            "Die Aufgabe oder die Werte haben sich seit der Frage geändert. Es wurde nichts gesendet.",
            "The task or the values have changed since this was asked. Nothing was sent.",
        )
    if facts.get("code") == "no_such_task":
        return say(
            "Diese Aufgabe ist für Sie nicht mehr offen. Es wurde nichts geändert.",
            "This task is no longer open to you. Nothing was changed.",
        )
    return message


def _notice(tone: str, text: str, items: list[str] | None = None) -> str:
    return f'<div class="notice {tone}" role="status"><p>{escape(text)}</p>{_list(items or [])}</div>'


def _list(items: list[str]) -> str:
    return f"<ul>{''.join(f'<li>{escape(item)}</li>' for item in items)}</ul>" if items else ""
