"""The steps that a person's browser takes: authorize, consent and callback."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from processcube_mcp.records.table import RecordTable
from tests.auth.cognito import BASE
from tests.auth.flow import REDIRECT, Flow, answer, assert_error_page, browser, refusal


@pytest.mark.parametrize(
    "changes",
    [
        {"client_id": "unknown"},
        {"client_id": "x" * 3000},
        {"client_id": None},
        {"redirect_uri": "https://other.test/<b>"},
        {"redirect_uri": "https://vscode.dev/redirect"},
        {"redirect_uri": [REDIRECT, REDIRECT]},
    ],
)
def test_a_bad_client_or_redirect_is_never_redirected(flow, changes):
    assert_error_page(page := flow.authorize(**changes))
    assert "/<b>" not in page.text


@pytest.mark.parametrize(
    ("changes", "error"),
    [
        ({"code_challenge": None}, "invalid_request"),
        ({"code_challenge_method": "plain"}, "invalid_request"),
        ({"scope": ["a", "b"]}, "invalid_request"),
        ({"response_type": "token"}, "unsupported_response_type"),
        ({"resource": "https://other.test/mcp"}, "invalid_target"),
    ],
)
def test_later_errors_go_to_the_client_with_state_and_issuer(flow, changes, error):
    back = answer(flow.authorize(**changes))
    assert (back["error"], back["state"], back["iss"]) == (error, "xyz", BASE)


@pytest.mark.parametrize("resource", [None, f"{BASE}/", "https://MCP.example.test/mcp/"])
def test_the_state_returns_unchanged(flow, resource):
    state = "vscode://x/y?a=1&b=%20+ ü#\r\n"
    back = answer(flow.http.get(flow.log_in(flow.authorize(state=state, resource=resource))))
    assert (back["state"], back["iss"]) == (state, BASE)


def test_only_the_port_of_a_loopback_redirect_may_change(flow):
    flow.register(redirect_uris=["http://localhost:1/back"])
    assert "a program on this computer" in flow.authorize(redirect_uri="http://localhost:2/back").text
    assert_error_page(flow.authorize(redirect_uri="http://localhost:1/other"))


def test_consent_is_asked_every_time_and_before_any_state_cookie(flow):
    flow.tokens()
    flow.http.cookies.clear("mcp.example.test")
    page = flow.authorize()
    assert (page.status_code, page.headers["cache-control"]) == (200, "no-store")
    assert "frame-ancestors 'none'" in page.headers["content-security-policy"]
    assert sorted(name.rsplit("-", 1)[0] for name in flow.http.cookies) == ["__Host-consent", "cognito"]
    cookies = [cookie.split("; ") for cookie in flow.consent(page).headers.get_list("set-cookie")]
    assert [name[:12] for name, *_ in cookies] == ["__Host-conse", "__Host-state"]
    for _, *flags in cookies:
        assert set(flags) == {"HttpOnly", "Secure", "SameSite=lax", "Path=/", "Max-Age=600"}


def test_another_browser_cannot_consent_or_finish_and_spoils_nothing(stack, flow):
    page, other = flow.authorize(), Flow(browser(stack.handler))
    assert_error_page(other.consent(page))
    callback = flow.log_in(page)
    assert_error_page(other.http.get(callback))
    other.log_in()
    for name, value in zip(list(flow.http.cookies), list(other.http.cookies.values()), strict=True):
        other.http.cookies.set(name, value)
    assert_error_page(other.consent(page))
    assert_error_page(other.http.get(callback))
    assert "code" in answer(flow.http.get(callback))


def test_a_denial_reaches_the_client_also_on_a_double_click_and_is_final(flow):
    page = flow.authorize()
    for _ in range(2):
        back = answer(flow.consent(page, "deny"))
        assert (back["error"], back["state"]) == ("access_denied", "xyz")
    assert_error_page(flow.consent(page))


def test_a_denial_cancels_an_earlier_allow_and_its_code(flow):
    page = flow.authorize()
    code, callback = answer(flow.http.get(flow.log_in(page)))["code"], flow.log_in(page)
    assert answer(flow.consent(page, "deny"))["error"] == "access_denied"
    assert_error_page(denied := flow.http.get(callback))
    assert "was denied" in denied.text
    assert refusal(flow.redeem(code)) == (400, "invalid_grant")


def test_the_next_person_in_the_same_browser_gets_their_own_token(stack, flow, cognito):
    for name in ("anna", "ben"):
        cognito.at_keyboard = name
        assert stack.assistant(flow.tokens()["access_token"]).do("whoami")["name"] == name


def test_a_name_stays_text(flow):
    flow.register(client_name='<script>"x"</script>\u202e')
    assert "<bdi>&lt;script&gt;&quot;x&quot;&lt;/script&gt;</bdi>" in flow.authorize().text


@pytest.mark.parametrize(("accepted", "button"), [("fr, de-AT;q=0.8, en;q=0.5", "Erlauben"), ("fr", "Allow")])
def test_the_page_speaks_the_browsers_language_or_else_the_servers(flow, accepted, button):
    flow.http.headers["Accept-Language"] = accepted
    assert f">{button}</button>" in flow.authorize().text


def test_two_tabs_both_sign_in(flow):
    callbacks = [flow.log_in(page) for page in [flow.authorize(state=state) for state in "ab"]]
    assert [answer(flow.http.get(url))["state"] for url in callbacks] == ["a", "b"]


@pytest.mark.parametrize("button", ["allow", "login"])
@pytest.mark.parametrize("heard", [0, 1])
def test_a_double_click_signs_in_and_one_consent_gives_one_grant(flow, button, heard):
    page = flow.authorize()
    logins = [flow.consent(page), flow.consent(page)] if button == "allow" else [flow.consent(page)] * 2
    callbacks = [flow.http.send(login.next_request).headers["location"] for login in logins]
    codes = [answer(flow.http.get(callback))["code"] for callback in callbacks]
    assert flow.redeem(codes.pop(heard)).status_code == 200
    assert refusal(flow.redeem(codes.pop())) == (400, "invalid_grant")
    for late in (*map(flow.http.get, callbacks), flow.consent(page), flow.consent(page, "deny")):
        assert_error_page(late)
        assert "This sign-in is already finished" in late.text


@pytest.fixture
def overlapping(stack, flow, monkeypatch):
    """Sends two requests at once. Each call to the table waits 200 ms, and for the other request's."""
    both = threading.Barrier(2, timeout=10)

    def delayed(call):
        async def later(*arguments, **options):
            await asyncio.sleep(0.2)
            both.wait()
            return await call(*arguments, **options)

        return later

    def run(click, arguments):
        with (
            browser(stack.new_handler()) as one,
            browser(stack.new_handler()) as other,
            monkeypatch.context() as patch,
            ThreadPoolExecutor(2) as pool,
        ):
            one.cookies = other.cookies = flow.http.cookies
            for name in ("get", "put", "put_if_free"):
                patch.setattr(RecordTable, name, delayed(getattr(RecordTable, name)))
            return list(pool.map(click, [Flow(one), Flow(other)], arguments))

    return run


def test_two_denials_that_overlap_both_reach_the_client(flow, overlapping):
    replies = overlapping(lambda tab, page: tab.consent(page, "deny"), [flow.authorize()] * 2)
    assert [answer(reply)["error"] for reply in replies] == ["access_denied"] * 2


@pytest.mark.parametrize("heard", [0, 1])
def test_two_logins_that_overlap_give_one_grant(flow, overlapping, heard):
    login = flow.consent(flow.authorize())
    callbacks = [flow.http.send(login.next_request).headers["location"] for _ in range(2)]
    codes = [answer(reply)["code"] for reply in overlapping(lambda tab, url: tab.http.get(url), callbacks)]
    assert flow.redeem(codes.pop(heard)).status_code == 200
    assert refusal(flow.redeem(codes.pop())) == (400, "invalid_grant")


def test_the_ten_minutes_start_anew_at_allow(flow, wait):
    page = flow.authorize()
    wait(590)
    callback = flow.log_in(page)
    wait(590)
    assert flow.redeem(answer(flow.http.get(callback))["code"]).status_code == 200


def test_a_callback_expires_even_if_the_browser_keeps_its_cookies(flow, wait):
    callback, cookies = flow.log_in(), "; ".join(map("=".join, flow.http.cookies.items()))
    wait(601)
    assert_error_page(flow.http.get(callback, headers={"Cookie": cookies}))


@pytest.mark.parametrize(("sent", "passed"), [("access_denied",) * 2, ("invalid_scope", "server_error")])
def test_cognitos_error_reaches_the_client(flow, sent, passed):
    state = httpx.URL(flow.log_in()).params["state"]
    back = answer(flow.http.get("/callback", params={"state": state, "error": sent}))
    assert (back["error"], back["iss"], "code" in back) == (passed, BASE, False)
