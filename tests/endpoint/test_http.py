"""What the endpoint answers before a tool is reached, and what stops it from starting."""

import pytest

from processcube_mcp.endpoint import create_handler
from processcube_mcp.errors import ConfigurationError
from tests.support.office import LEAVE, names

PING = {"jsonrpc": "2.0", "id": 1, "method": "ping"}
ACCEPT = {"Accept": "application/json"}


@pytest.fixture
def environment(make_stack, monkeypatch):
    stack = make_stack(LEAVE, auth_disabled=True)
    for name, value in stack.environment.items():
        monkeypatch.setenv(name, value)
    return stack


def test_without_a_token_nothing_is_answered(make_stack):
    response = make_stack(LEAVE).assistant().http("POST", "/mcp", json=PING, headers=ACCEPT)
    assert response.status_code == 401 and "resource_metadata" in response.headers["www-authenticate"]


def test_malformed_json_and_other_methods_are_refused_at_once(make_stack):
    user = make_stack(LEAVE).user("u")
    response = user.http("POST", "/mcp", content='{"jsonrpc": ', headers=ACCEPT)
    assert (response.status_code, response.json()["error"]["code"]) == (400, -32700)
    assert [user.http(method, "/mcp").status_code for method in ("GET", "DELETE")] == [405, 405]
    assert user.http("POST", "/mcp/", json=PING, headers=ACCEPT).status_code == 200


def test_only_configured_origins_may_call_from_a_browser(make_stack):
    user = make_stack(LEAVE, allowed_origins="https://app.example").user("u")
    user.tools(), user.tools()
    assert (
        user.http("POST", "/mcp", json=PING, headers=ACCEPT | {"Origin": "https://evil.example"}).status_code
        == 403
    )
    allowed = user.http("POST", "/mcp", json=PING, headers=ACCEPT | {"Origin": "https://app.example"})
    assert allowed.headers["access-control-allow-origin"] == "https://app.example"


@pytest.mark.parametrize("sign_in", [True, False])
def test_the_origins_of_claude_and_chatgpt_pass_only_with_sign_in(make_stack, sign_in):
    stack = make_stack(LEAVE, auth_disabled=not sign_in)
    user = stack.user("u") if sign_in else stack.assistant()
    origins = {"https://claude.ai": sign_in, "https://chatgpt.com": sign_in, "https://claude.ai.test": False}
    for origin, passes in origins.items():
        for method, path in [("POST", "/mcp"), ("GET", "/openai/tools")]:
            reply = user.http(method, path, json=PING, headers=ACCEPT | {"Origin": origin})
            assert reply.status_code == (200 if passes else 403)
            asked = {
                "Access-Control-Request-Method": method,
                "Access-Control-Request-Headers": "authorization",
            }
            preflight = stack.assistant().http("OPTIONS", path, headers=asked | {"Origin": origin})
            assert preflight.is_success == passes
            for response in (reply, preflight):
                assert response.headers.get("access-control-allow-origin") == (origin if passes else None)


def test_without_sign_in_only_our_own_host_name_is_served(make_stack):
    foreign = ACCEPT | {"Host": "rebound.example"}
    signed_in, unguarded = make_stack(LEAVE).user("u"), make_stack(LEAVE, auth_disabled=True).assistant()
    assert signed_in.http("POST", "/mcp", json=PING, headers=foreign).status_code == 200
    assert unguarded.http("POST", "/mcp", json=PING, headers=foreign).status_code == 421
    assert unguarded.http("GET", "/openai/tools", headers=foreign).status_code == 421


@pytest.mark.parametrize("version", ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"])
def test_older_revisions_shake_hands_and_get_the_instructions(make_stack, version):
    params = {"protocolVersion": version, "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}}
    result = make_stack(LEAVE).user("u", era="legacy").rpc("initialize", params)["result"]
    assert result["protocolVersion"] == version and 0 < len(result["instructions"]) < 2_000


def test_a_remembered_list_answers_under_each_requests_id_and_only_well_formed_requests(make_stack):
    stack = make_stack(LEAVE)
    user = stack.user("u", handler=stack.new_handler())
    replies = [
        user.http(
            "POST", "/mcp", json={"jsonrpc": "2.0", "id": id, "method": "tools/list"}, headers=ACCEPT
        ).json()
        for id in (1, 2, 3, 'ü"')
    ]
    assert [reply["id"] for reply in replies] == [1, 2, 3, 'ü"']
    assert all(reply["result"] == replies[0]["result"] for reply in replies)
    request = {"jsonrpc": "2.0", "id": 5, "method": "tools/list"}
    assert user.http("POST", "/mcp", json=request, headers={"Accept": "text/html"}).status_code == 406


def test_auth_disabled_works_locally_and_stops_a_deployed_function(environment, monkeypatch):
    assert "Leave" in names(environment.assistant(handler=create_handler()))
    monkeypatch.setenv("AWS_LAMBDA_FUNCTION_NAME", "endpoint")
    with pytest.raises(ConfigurationError, match="AUTH_DISABLED is for local use"):
        create_handler()
    monkeypatch.setenv("AWS_SAM_LOCAL", "true")
    assert "Leave" in names(environment.assistant(handler=create_handler()))


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("AUTH_DISABLED", "", "sign-in needs"),
        ("ENGINE_URL", "engine:8000", "ENGINE_URL: must be a URL"),
        ("LISTING", "some", "LISTING: "),
        ("CATALOG_CACHE_SECONDS", "-1", "CATALOG_CACHE_SECONDS: .*greater than or equal to 0"),
    ],
)
def test_a_wrong_setting_stops_start_up_and_is_named(environment, monkeypatch, name, value, cause):
    monkeypatch.delenv("PROCESSCUBE_MCP_COGNITO_CLIENT_ID")
    monkeypatch.setenv(f"PROCESSCUBE_MCP_{name}", value)
    with pytest.raises(ConfigurationError, match=cause):
        create_handler()


@pytest.mark.parametrize("tail", ["/", " ", "/atlas_engine/api/v1", "/atlas_engine/api/v1/ "])
def test_settings_as_people_type_them_work(environment, monkeypatch, tail):
    monkeypatch.setenv("PROCESSCUBE_MCP_ENGINE_URL", f" {environment.engine_url}{tail}")
    monkeypatch.delenv("PROCESSCUBE_MCP_LANGUAGE", raising=False)
    monkeypatch.setenv("processcube_mcp_Language", "EN ")
    monkeypatch.setenv("PROCESSCUBE_MCP_WRITES_PER_MINUTE", " ")
    assert "was started" in environment.assistant(handler=create_handler()).call("Leave").text
