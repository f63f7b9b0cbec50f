"""The arguments that several built-in tools take."""

from datetime import datetime
from typing import Annotated, Any

from pydantic import BeforeValidator, WithJsonSchema
from pydantic_core import PydanticCustomError

from processcube_mcp.catalog.definitions import REQUEST_ID, TASK_ID
from processcube_mcp.forms.dates import ZONE
from processcube_mcp.forms.errors import InvalidValue
from processcube_mcp.tools.search.days import period_of


def _instant(value: Any) -> datetime:
    try:
        return period_of(value, ZONE.get()).first
    except InvalidValue as invalid:
        raise PydanticCustomError("instant", "{text}", {"text": invalid.sentence}) from None


TaskId = Annotated[str, TASK_ID]
InstanceId = Annotated[str, "From a start or query-process-instances."]
ProcessId = Annotated[str, "From search-processes."]
RequestId = Annotated[str | None, REQUEST_ID]
Instant = Annotated[datetime | None, BeforeValidator(_instant), WithJsonSchema({"type": "string"})]
