"""The service identity: a root token or client credentials, from Secrets Manager and nowhere else."""

import asyncio
import json
import time
from collections.abc import Awaitable, Callable
from functools import lru_cache
from typing import Any

import httpx
import jwt

from processcube_mcp.engine.errors import EngineUnavailable
from processcube_mcp.errors import Unavailable
from processcube_mcp.language import say
from processcube_mcp.telemetry import log_failure

SCOPE = "engine_read engine_write"
OAUTH_ERRORS = ("invalid_client", "invalid_scope", "unauthorized_client", "unsupported_grant_type")
RENEW_EARLY_SECONDS = 60
USUAL_SECONDS = 300
# What the engine calls whoever has its root token.
ROOT_IDS = frozenset({"dummy_token"})


class ServiceIdentity:
    """Reads the secret anew for each token, so a rotation needs no restart."""

    def __init__(self, api_url: str, http: httpx.AsyncClient, secret: Callable[[], Awaitable[str]]) -> None:
        self._api_url = api_url
        self._http = http
        self._secret = secret
        self._lock = asyncio.Lock()
        self._token = ""
        self._renew_at = 0.0

    @property
    def user_ids(self) -> frozenset[str]:
        """What the engine may call us: its root id and, if our token is a JWT, the subject and client id."""
        return _user_ids(self._token)

    async def token(self, refused: str = "", *, ahead: float = 0) -> str:
        """The bearer token, good for `ahead` more seconds. Requests refused together share one renewal."""
        async with self._lock:
            usable = self._token not in ("", refused)
            if usable and time.time() + ahead < self._renew_at:
                return self._token
            try:
                self._token, seconds = await self._obtain()
            except Unavailable as error:
                if not usable:
                    raise
                log_failure("using the engine's last token", error, cause=error.message)
                seconds = RENEW_EARLY_SECONDS
            self._renew_at = time.time() + max(seconds - RENEW_EARLY_SECONDS, seconds / 2)
            return self._token

    async def _obtain(self) -> tuple[str, float]:
        secret = _parse((await self._secret()).strip())
        if token := str(secret.get("rootAccessToken") or "").strip():
            return token, USUAL_SECONDS
        if secret.get("clientId") and secret.get("clientSecret"):
            return await self._sign_in(secret)
        raise EngineUnavailable(
            say(
                "ihr Secret enthält weder ein Token noch clientId und clientSecret",
                "its secret holds neither a token nor clientId and clientSecret",
            )
        )

    async def _sign_in(self, secret: dict[str, Any]) -> tuple[str, float]:
        # The secret goes in the body, since authorities disagree on how to decode a Basic header.
        grant = {
            "grant_type": "client_credentials",
            "client_id": secret["clientId"],
            "client_secret": secret["clientSecret"],
            "scope": _text(secret, "scope") or SCOPE,
        }
        try:
            authority = _text(secret, "authorityUrl") or await self._named_authority()
            discovery_url = self._encrypted(authority.rstrip("/") + "/.well-known/openid-configuration")
            token_url = (await self._http.get(discovery_url)).raise_for_status().json()["token_endpoint"]
            reply = await self._http.post(self._encrypted(token_url), data=grant)
            issued = reply.raise_for_status().json()
            return str(issued["access_token"]), float(issued.get("expires_in", USUAL_SECONDS))
        except (httpx.HTTPError, httpx.InvalidURL, ValueError, KeyError, TypeError) as error:
            refused = isinstance(error, httpx.HTTPStatusError) and _refusal(error.response)
            cause = refused or type(error).__name__
            raise EngineUnavailable(
                say(
                    f"Anmeldung bei ihrer Authority fehlgeschlagen: {cause}",
                    f"signing in at its authority failed: {cause}",
                )
            ) from None

    async def _named_authority(self) -> str:
        return (await self._http.get(f"{self._api_url}/authority")).raise_for_status().text.strip().strip('"')

    def _encrypted(self, url: str) -> str:
        if httpx.URL(self._api_url).scheme == "https" != httpx.URL(url).scheme:
            raise EngineUnavailable(
                say(
                    f"ihre Authority nutzt {url}; das Client-Secret wird nur über https gesendet",
                    f"its authority uses {url}; the client secret is sent only over https",
                )
            )
        return url


def _refusal(reply: httpx.Response) -> str:
    """Passes on only OAuth's standard error codes, since the body may repeat the secret."""
    codes = (code for code in OAUTH_ERRORS if f'"{code}"' in reply.text)
    return ", ".join([f"HTTP {reply.status_code}", *codes])


def _text(secret: dict[str, Any], key: str) -> str:
    if not isinstance(value := secret.get(key) or "", str):
        raise EngineUnavailable(
            say(f"{key} in ihrem Secret ist kein Text", f"{key} in its secret is not a text")
        )
    return value.strip()


def _parse(secret: str) -> dict[str, Any]:
    if not secret.startswith("{"):
        return {"rootAccessToken": secret}
    try:
        return dict(json.loads(secret))
    except ValueError:
        return {}


@lru_cache(maxsize=2)
def _user_ids(token: str) -> frozenset[str]:
    try:
        claims = jwt.decode(token, options={"verify_signature": False})
    except jwt.InvalidTokenError:
        return ROOT_IDS
    return frozenset(str(claims[name]) for name in ("sub", "client_id") if claims.get(name)) | ROOT_IDS
