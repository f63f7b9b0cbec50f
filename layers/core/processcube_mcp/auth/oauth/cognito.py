"""Cognito's OAuth endpoints, used through our one confidential app client."""

import re
from typing import Any
from urllib.parse import urlencode

import jwt

from processcube_mcp.auth.fetch import FetchFailed, Http, json_object, send
from processcube_mcp.auth.oauth.clients import Credentials
from processcube_mcp.auth.oauth.protocol import OAuthError, invalid_client
from processcube_mcp.auth.resource import own_scope, with_openid
from processcube_mcp.aws import Aws
from processcube_mcp.errors import Unavailable
from processcube_mcp.language import LANGUAGE
from processcube_mcp.settings import Settings

Reply = dict[str, Any]


class CognitoUnavailable(Unavailable):
    """Also raised when Cognito refuses our secret: `invalid_client` would make a client register anew."""

    def __init__(self, cause: object) -> None:
        super().__init__(f"Cognito is not available ({cause}). Try again shortly.")


def error_code(value: object) -> str:
    """The error code of Cognito or an outside authority, if it is safe to repeat."""
    return value if isinstance(value, str) and re.fullmatch("[a-z_]{1,40}", value) else "unknown_error"


class Cognito:
    def __init__(self, settings: Settings, aws: Aws, http: Http) -> None:
        self._settings = settings
        self._aws = aws
        self._http = http
        self._callback = f"{settings.base_url}/callback"

    async def login_url(self, scopes: list[str], challenge: str, state: str) -> str:
        query = {
            "response_type": "code",
            "client_id": self._settings.cognito_client_id,
            "redirect_uri": self._callback,
            "scope": " ".join(with_openid(scopes)),
            # Otherwise, for an hour, the next person in this browser gets the last one's token.
            "prompt": "login",
            "resource": self._settings.mcp_url,
            "state": state,
            "code_challenge": challenge,
            "code_challenge_method": "S256",
            "lang": LANGUAGE.get(),
        }
        return f"{self._settings.cognito_url}/oauth2/authorize?{urlencode(query)}"

    async def redeem(self, code: str, verifier: str) -> Reply:
        form = {"code": code, "code_verifier": verifier, "redirect_uri": self._callback}
        return _tokens(await self._post_as_us("token", grant_type="authorization_code", **form))

    async def refresh(self, token: str) -> Reply:
        tokens = _tokens(await self._post_as_us("token", grant_type="refresh_token", refresh_token=token))
        claims = jwt.decode(tokens["access_token"], options={"verify_signature": False})
        # A refresh cannot add a scope, so such a user would have an empty inbox until the sign-in ends.
        if "openid" not in claims["scope"].split() and "cognito:groups" not in claims:
            raise OAuthError("invalid_grant", "The grant lacks openid and so has no groups. Sign in again.")
        return tokens

    async def machine_token(self, machine: Credentials) -> Reply:
        scope = own_scope(self._settings)
        reply = await self._post("token", machine, grant_type="client_credentials", scope=scope)
        if reply.get("error") == "invalid_client":
            raise invalid_client("Cognito refused the client's id or secret.")
        if reply.get("error") in ("invalid_grant", "invalid_scope", "unauthorized_client"):
            needs = f"the client_credentials flow and the scope {scope}"
            raise OAuthError("unauthorized_client", f"The client's Cognito app client needs {needs}.")
        return _tokens(reply) | {"scope": scope}

    async def revoke(self, token: str) -> None:
        error = (await self._post_as_us("revoke", token=token)).get("error")
        # An access token cannot be revoked, and an unknown token need not be.
        if error not in (None, "unsupported_token_type", "invalid_grant", "invalid_token"):
            raise CognitoUnavailable(error)

    async def _post_as_us(self, path: str, **form: str) -> Reply:
        reply = await self._post(path, await self._our_credentials(fresh=False), **form)
        if reply.get("error") == "invalid_client":
            # Cognito rotates our secret, so the cached one may be the old one.
            reply = await self._post(path, await self._our_credentials(fresh=True), **form)
        return reply

    async def _our_credentials(self, *, fresh: bool) -> Credentials:
        text = await self._aws.secret(self._settings.cognito_secret_arn, fresh=fresh)
        try:
            secret = json_object(text.encode())["clientSecretValue"]
        except (FetchFailed, KeyError):
            raise CognitoUnavailable("its secret is not JSON with a clientSecretValue") from None
        return Credentials(self._settings.cognito_client_id, secret)

    async def _post(self, path: str, client: Credentials, **form: str) -> Reply:
        url = f"{self._settings.cognito_url}/oauth2/{path}"
        data = {"client_id": client.id, **form}
        try:
            status, body = await send(self._http, "POST", url, data=data, auth=(client.id, client.secret))
            if status not in (200, 400, 401):
                raise FetchFailed(f"HTTP {status}")
            reply = json_object(body or b"{}")
        except FetchFailed as error:
            raise CognitoUnavailable(error) from None
        return reply if status == 200 else {"error": error_code(reply.get("error"))}


def _tokens(reply: Reply) -> Reply:
    if reply.get("error") == "invalid_grant":
        raise OAuthError("invalid_grant", "The grant has expired, was used or was revoked. Sign in again.")
    if not isinstance(reply.get("access_token"), str):
        raise CognitoUnavailable(reply.get("error", "the reply holds no token"))
    # The ID token is left out, because its issuer is not the one that our clients know.
    passed = {name: reply[name] for name in ("access_token", "refresh_token", "expires_in") if name in reply}
    return passed | {"token_type": "Bearer"}
