"""What the functions read from `PROCESSCUBE_MCP_*` variables. docs/settings.md describes each."""

import os
from pathlib import Path
from typing import Annotated, Literal, Self, TypeVar
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    NonNegativeFloat,
    NonNegativeInt,
    ValidationError,
    model_validator,
)

from processcube_mcp.errors import ConfigurationError
from processcube_mcp.language import Language

PREFIX = "PROCESSCUBE_MCP_"
# As `urlsplit` gives a host name.
LOOPBACK = ("localhost", "127.0.0.1", "::1")


def _url(text: str) -> str:
    parts = urlsplit(text)
    if text and (parts.scheme not in ("http", "https") or not parts.hostname):
        raise ValueError("must be a URL that starts with https:// or http://")
    return text


def _zone(name: str) -> str:
    try:
        return ZoneInfo(name).key
    except (LookupError, OSError, ValueError):
        raise ValueError("must be the name of a time zone, such as Europe/Berlin") from None


def _deployed() -> bool:
    return "AWS_LAMBDA_FUNCTION_NAME" in os.environ and os.environ.get("AWS_SAM_LOCAL") != "true"


def _words(value: object) -> object:
    return value.replace(",", " ").split() if isinstance(value, str) else value


# An issuer is compared byte for byte, so it keeps a trailing slash.
Issuer = Annotated[str, AfterValidator(_url)]
Url = Annotated[Issuer, AfterValidator(lambda text: text.rstrip("/"))]
Words = Annotated[tuple[str, ...], BeforeValidator(_words)]
Lowered = BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)


class RefreshSettings(BaseModel, frozen=True):
    engine_url: Url
    engine_allow_http: bool = False
    engine_secret_arn: str
    catalog_table: str

    @model_validator(mode="after")
    def _credentials_travel_encrypted(self) -> Self:
        engine = urlsplit(self.engine_url)
        in_clear = engine.scheme == "http" and engine.hostname not in LOOPBACK
        if in_clear and _deployed() and not self.engine_allow_http:
            raise ValueError(
                f"{self.engine_url} would get the engine's credentials unencrypted. "
                "Give EngineUrl an https:// address, or set Vpc for an engine in a private network"
            )
        return self


class Settings(RefreshSettings, frozen=True):
    """The endpoint function's settings."""

    records_table: str
    refresh_function: str
    state_secret_arn: str
    base_url: Url

    language: Annotated[Language, Lowered] = "de"
    listing: Annotated[Literal["auto", "all", "compact"], Lowered] = "auto"
    pinned: Words = ()
    time_zone: Annotated[str, AfterValidator(_zone)] = "Europe/Berlin"
    writes_per_minute: NonNegativeInt = 300
    catalog_cache_seconds: NonNegativeFloat = 10
    portal_url: Url = ""
    bpmn_js_url: Annotated[str, AfterValidator(lambda text: text if text == "off" else _url(text))] = ""
    allowed_origins: Words = ()
    policy_file: Path | None = None
    tools_file: Path | None = None

    auth_disabled: bool = False
    resource_name: str = "mcp"
    additional_scopes: Words = ()
    required_group: str = ""
    engine_user_claim: str = ""
    engine_identity: Annotated[Literal["service", "caller"], Lowered] = "service"

    cognito_issuer: Issuer = ""
    cognito_jwks_url: Url = ""
    cognito_url: Url = ""
    cognito_client_id: str = ""
    cognito_secret_arn: str = ""
    redirect_uris: Words = ()
    client_metadata_documents: bool = True
    client_metadata_hosts: Words = ()

    authority_url: Issuer = ""
    authority_audience: str = ""
    authority_algorithms: Words = ("RS256",)
    authority_groups_claim: str = "groups"
    page_client_id: str = ""

    @property
    def has_page(self) -> bool:
        """Whether people can work in the browser page."""
        return self.auth_disabled or bool(self.page_client_id) or not self.authority_url

    @property
    def mcp_url(self) -> str:
        return f"{self.base_url}/mcp"

    @model_validator(mode="after")
    def _sign_in_is_configured(self) -> Self:
        if self.auth_disabled and _deployed():
            raise ValueError(f"{PREFIX}AUTH_DISABLED is for local use; remove it from the deployed function")
        if self.engine_identity == "caller" and (self.auth_disabled or not self.authority_url):
            raise ValueError(f"{PREFIX}ENGINE_IDENTITY=caller needs sign-in through {PREFIX}AUTHORITY_URL")
        cognito = ("issuer", "jwks_url", "url", "client_id", "secret_arn")
        missing = [f"{PREFIX}COGNITO_{n.upper()}" for n in cognito if not getattr(self, f"cognito_{n}")]
        if missing and not (self.auth_disabled or self.authority_url):
            raise ValueError(f"sign-in needs {PREFIX}AUTHORITY_URL, or else {', '.join(missing)}")
        return self


S = TypeVar("S", bound=RefreshSettings)


def from_environment(kind: type[S]) -> S:
    """A variable's name may be in any case, and a blank one counts as unset."""
    variables = {name.upper(): value.strip() for name, value in os.environ.items()}
    values = {name: value for name in kind.model_fields if (value := variables.get(PREFIX + name.upper()))}
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        faults = [
            "".join(f"{PREFIX}{str(name).upper()}: " for name in fault["loc"][:1])
            + fault["msg"].removeprefix("Value error, ")
            for fault in error.errors()
        ]
        raise ConfigurationError("; ".join(faults)) from None
