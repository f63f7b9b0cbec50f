"""AWS clients, made on first use so that start-up pays for none that it does not need."""

import asyncio
import copy
import gzip
import random
import threading
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar

import botocore.session
import pydantic_core
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError
from botocore.loaders import JSONFileLoader

from processcube_mcp.deadline import aws_timeout
from processcube_mcp.errors import Unavailable
from processcube_mcp.language import say

if TYPE_CHECKING:
    from mypy_boto3_dynamodb import DynamoDBClient
    from mypy_boto3_lambda import LambdaClient
    from mypy_boto3_secretsmanager import SecretsManagerClient

P = ParamSpec("P")
T = TypeVar("T")

SERVICES = ["dynamodb", "lambda", "secretsmanager"]
SECRET_SECONDS = 300
LEFT_OVER_PAUSE_SECONDS = 0.025
CONFLICT_PAUSES = (0.05, 0.1, 0.2)
# One item can cancel a whole transaction for these reasons, and botocore repeats none that was cancelled.
PASSING_FAULTS = (
    "TransactionConflictException",
    "ThrottlingErrorException",
    "ProvisionedThroughputExceededException",
)
ITEM_FAULTS = ("ConditionalCheckFailedException", *PASSING_FAULTS)
# botocore parses the CA bundle for each new connection, which costs a batch more than queueing does.
THREADS = 10
QUICK = Config(
    connect_timeout=1,
    read_timeout=2,
    retries={"mode": "standard", "total_max_attempts": 3},
    max_pool_connections=THREADS,
    # botocore composes its own twice for each call, which is a tenth of the call's CPU.
    user_agent="processcube-mcp",
    # AWS checks each request anyway.
    parameter_validation=False,
)
PATIENT = Config(connect_timeout=1, read_timeout=20, retries={"total_max_attempts": 1})


class AwsUnavailable(Unavailable):
    def __init__(self, service: str, code: str) -> None:
        super().__init__(
            say(
                f"{service} ist nicht verfügbar ({code}). Bitte gleich noch einmal versuchen.",
                f"{service} is not available ({code}). Try again shortly.",
            )
        )
        self.code = code


class _ModelFiles(JSONFileLoader):
    """Parses botocore's megabytes of JSON in a third of the time that its own loader takes."""

    def load_file(self, file_path: str) -> Any:
        if (plain := Path(f"{file_path}.json")).is_file():
            return pydantic_core.from_json(plain.read_bytes())
        if (packed := Path(f"{file_path}.json.gz")).is_file():
            return pydantic_core.from_json(gzip.decompress(packed.read_bytes()))
        return None


class Aws:
    def __init__(self) -> None:
        self._threads = ThreadPoolExecutor(THREADS)
        self._session = botocore.session.Session()
        self._session_lock = threading.Lock()
        self._known_secrets: dict[str, tuple[float, str]] = {}
        # Before it loads one service, botocore would look twice into the folder of each of its 400.
        loader = copy.copy(self._session.get_component("data_loader"))
        loader.list_available_services = lambda type_name: SERVICES
        loader.file_loader = _ModelFiles()
        self._session.register_component("data_loader", loader)

    @cached_property
    def dynamodb(self) -> "DynamoDBClient":
        return self._client("dynamodb", QUICK)  # type: ignore[no-any-return]

    @cached_property
    def functions(self) -> "LambdaClient":
        return self._client("lambda", PATIENT)  # type: ignore[no-any-return]

    @cached_property
    def secrets(self) -> "SecretsManagerClient":
        return self._client("secretsmanager", QUICK)  # type: ignore[no-any-return]

    def disconnect(self) -> None:
        """Drops the table's connections and the threads. The next call makes new ones."""
        self._threads.shutdown()
        self._threads = ThreadPoolExecutor(THREADS)
        self.dynamodb.close()

    async def secret(self, arn: str, *, fresh: bool = False, ahead: float = 0) -> str:
        """A secret's text, cached for five minutes less `ahead`. Ask for it `fresh` once it was refused."""
        read_at, text = self._known_secrets.get(arn, (0, ""))
        if fresh or not 0 <= time.time() - read_at < SECRET_SECONDS - ahead:
            reply = await self.call("Secrets Manager", self.secrets.get_secret_value, SecretId=arn)
            if "SecretString" not in reply:
                raise AwsUnavailable("Secrets Manager", "NotText")
            self._known_secrets[arn] = time.time(), (text := reply["SecretString"])
        return text

    async def call(self, service: str, operation: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Run a blocking operation beside others. Raises AwsUnavailable with AWS's error code."""
        work = partial(operation, *args, **kwargs)
        try:
            async with aws_timeout():
                return await asyncio.get_running_loop().run_in_executor(self._threads, work)
        except (BotoCoreError, ClientError, TimeoutError) as error:
            raise AwsUnavailable(service, _code(error)) from None

    def _client(self, service: str, config: Config) -> Any:
        with self._session_lock:
            client = self._session.create_client(service, config=config)
        client.meta.events.register("after-call", _require_json)
        return client


class Table:
    def __init__(self, aws: Aws, name: str) -> None:
        self._aws = aws
        self._name = name

    async def call(self, operation: str, **request: Any) -> Any:
        return await self._send(operation, TableName=self._name, **request)

    async def _send(self, operation: str, **request: Any) -> Any:
        call = getattr(self._aws.dynamodb, operation)
        # botocore repeats neither a write that has met a transaction, nor a transaction that was throttled.
        passing = PASSING_FAULTS if operation == "transact_write_items" else ("TransactionConflictException",)
        for pause in CONFLICT_PAUSES:
            try:
                return await self._aws.call("DynamoDB", call, **request)
            except AwsUnavailable as error:
                if error.code not in passing:
                    raise
            await asyncio.sleep(random.uniform(0, pause))
        return await self._aws.call("DynamoDB", call, **request)

    async def query_all(self, **request: Any) -> list[Any]:
        """The items of all pages."""
        items = []
        while True:
            page = await self.call("query", **request)
            items += page["Items"]
            if "LastEvaluatedKey" not in page:
                return items
            request["ExclusiveStartKey"] = page["LastEvaluatedKey"]

    async def batch_get(self, keys: list[Any]) -> list[Any]:
        request = {"Keys": keys, "ConsistentRead": True}
        replies = await self._batch(self._aws.dynamodb.batch_get_item, request, "UnprocessedKeys")
        return [item for reply in replies for item in reply["Responses"].get(self._name, [])]

    async def batch_put(self, items: list[Any]) -> None:
        request = [{"PutRequest": {"Item": item}} for item in items]
        await self._batch(self._aws.dynamodb.batch_write_item, request, "UnprocessedItems")

    async def _batch(self, operation: Callable[..., Any], request: Any, left_over: str) -> list[Any]:
        """DynamoDB may leave part of a batch for another request. It fails if it can do none of it."""
        replies, request = list[Any](), {self._name: request}
        while request:
            if replies:
                await asyncio.sleep(min(1, LEFT_OVER_PAUSE_SECONDS * 2 ** len(replies)))
            replies.append(await self._aws.call("DynamoDB", operation, RequestItems=request))
            request = replies[-1].get(left_over)
        return replies

    async def call_if(self, operation: str, **request: Any) -> bool:
        """Make a conditional write, and tell whether its condition held."""
        return await _has_held(self.call(operation, **request))

    async def update_together_if(self, updates: list[dict[str, Any]]) -> bool:
        named = [{"Update": update | {"TableName": self._name}} for update in updates]
        return await _has_held(self._send("transact_write_items", TransactItems=named))

    async def try_together(self, *writes: dict[str, dict[str, Any]]) -> bool:
        """Makes all of them, or none if one is in the way. Each names its kind, such as "Put"."""
        table = {"TableName": self._name}
        named: list[Any] = [{kind: request | table} for each in writes for kind, request in each.items()]
        try:
            await self._aws.call("DynamoDB", self._aws.dynamodb.transact_write_items, TransactItems=named)
        except AwsUnavailable as error:
            if error.code not in ITEM_FAULTS:
                raise
            return False
        return True


async def _has_held(conditional_write: Awaitable[object]) -> bool:
    try:
        await conditional_write
    except AwsUnavailable as error:
        if error.code != "ConditionalCheckFailedException":
            raise
        return False
    return True


class NotJson(BotoCoreError):
    """botocore takes a garbled success for an empty one: a write as made, an item as absent."""


def _require_json(http_response: Any, model: Any, **_: object) -> None:
    if http_response.status_code < 300 and not model.has_streaming_output:
        try:
            pydantic_core.from_json(http_response.content)
        except ValueError:
            raise NotJson from None


def _code(error: BaseException) -> str:
    """A cancelled transaction gets the code that its failing write would have had alone."""
    reply: Any = error.response if isinstance(error, ClientError) else {}
    reasons = (each.get("Code") for each in reply.get("CancellationReasons", ()))
    reason = next((f"{code}Exception" for code in reasons if code not in (None, "None")), None)
    return reason or reply.get("Error", {}).get("Code") or type(error).__name__
