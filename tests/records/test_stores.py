"""The two stores on MiniStack and on moto, so that neither emulator's reading of DynamoDB stands alone."""

import asyncio
import secrets
import threading
import time
from dataclasses import replace
from types import SimpleNamespace

import botocore.session
import pytest
from moto import mock_aws

from processcube_mcp.aws import Aws, AwsUnavailable
from processcube_mcp.catalog.snapshot import Catalog
from processcube_mcp.catalog.store import GRACE_SECONDS, CatalogStore
from processcube_mcp.records.attempts import Attempt, Attempts
from processcube_mcp.records.table import Record, RecordTable, Update
from processcube_mcp.shared_requests import SIDE_BY_SIDE

run = asyncio.run


@pytest.fixture(params=["ministack", "moto"])
def dynamodb(request, emulator):
    # moto answers within the process, before a request is sent.
    with mock_aws() if request.param == "moto" else emulator.as_default():
        yield botocore.session.Session().create_client("dynamodb")


@pytest.fixture
def table(dynamodb):
    dynamodb.create_table(
        TableName=(name := secrets.token_hex(8)),
        KeySchema=[{"AttributeName": "pk", "KeyType": "HASH"}, {"AttributeName": "sk", "KeyType": "RANGE"}],
        AttributeDefinitions=[{"AttributeName": key, "AttributeType": "S"} for key in ("pk", "sk")],
        BillingMode="PAY_PER_REQUEST",
    )
    return name


@pytest.fixture
def records(table):
    return RecordTable(Aws(), table)


def test_a_key_is_claimed_by_one_writer(records):
    first, second = Record("key", {"n": 1}), Record("key", {"n": 1})
    changed = replace(first, data={"n": 2})

    assert run(records.put_if_free(first, over_own=False))
    assert run(records.put_if_free(first, over_own=False))
    assert not run(records.put_if_free(second, over_own=True))
    assert not run(records.put_if_free(changed, over_own=False))
    assert run(records.put_if_free(changed, over_own=True))
    run(records.delete_own(second))
    assert run(records.get("key")) == changed
    run(records.delete_own(first))
    assert run(records.get("key")) is None


def test_an_expired_record_is_absent_and_frees_its_key(records):
    run(records.put(Record("key", {}, expires=time.time() - 5)))

    assert run(records.get("key")) is None
    assert run(records.put_if_free(Record("key", {}, expires=time.time() + 60), over_own=False))
    assert not run(records.put_if_free(Record("key", {}), over_own=False))


def test_shared_reads_and_writes_are_whole_where_dynamodb_does_only_part_of_a_batch(table):
    aws, sizes, left = Aws(), [], {}

    def keep_back(params, model, **_):
        asked = params["RequestItems"][table]
        items = asked if model.name == "BatchWriteItem" else asked["Keys"]
        sizes.append(len(items))
        left[model.name], items[:] = items[20:], items[:20]

    def hand_back(parsed, model, **_):
        if (rest := left[model.name]) and model.name == "BatchWriteItem":
            parsed["UnprocessedItems"] = {table: rest}
        elif rest:
            parsed["UnprocessedKeys"] = {table: {"Keys": rest, "ConsistentRead": True}}

    aws.dynamodb.meta.events.register("before-parameter-build", keep_back)
    aws.dynamodb.meta.events.register("after-call", hand_back)
    records = RecordTable(aws, table)
    written = [Record(f"key{number}", {"n": number}) for number in range(24)]

    async def write_and_read():
        await asyncio.gather(*map(records.shared_put(), [Record("key0", {}), *written]))
        return await asyncio.gather(*map(records.shared_get(), [each.key for each in written]))

    assert run(write_and_read()) == [[each] for each in written]
    assert sizes == [24, 4, 24, 4]


def test_several_updates_are_made_together_or_not_at_all(records):
    run(records.update("user", data={"n": 1}, members={"gone": True}))
    other = Update("other", data={"n": 2})

    assert not run(records.update_if(other, Update("user", data={}, unless="gone")))
    assert not run(records.update_if(Update("user", members={"seen": 1}, if_data={"n": 2})))
    assert (run(records.get("other")), run(records.get("user")).members) == (None, {"gone": True})
    assert run(records.update_if(other, Update("user", members={"seen": 1}, if_data={"n": 1})))
    assert (run(records.get("other")).data, run(records.get("user")).members["seen"]) == ({"n": 2}, 1)


@pytest.mark.parametrize(
    ("count", "reason"),
    [(1, ""), (2, "TransactionConflict"), (2, "ThrottlingError"), (2, "ProvisionedThroughputExceeded")],
)
def test_what_botocore_does_not_repeat_is_sent_again(table, count, reason):
    aws = Aws()
    conflict = {"Error": {"Code": "TransactionConflictException"}}
    cancelled = {
        "Error": {"Code": "TransactionCanceledException"},
        "CancellationReasons": [{"Code": "None"}, {"Code": reason}],
    }
    refusals = [(SimpleNamespace(status_code=400), conflict if count == 1 else cancelled)] * 2
    aws.dynamodb.meta.events.register("before-call", lambda **_: refusals.pop() if refusals else None)
    records = RecordTable(aws, table)

    assert run(records.update_if(*(Update(f"key{n}", data={"n": n}) for n in range(count))))
    assert (refusals, run(records.get("key0")).data) == ([], {"n": 0})


def test_what_botocore_has_repeated_is_not_sent_again(table):
    aws, refusal = Aws(), {"Error": {"Code": "ProvisionedThroughputExceededException"}}
    refusals = [(SimpleNamespace(status_code=400), refusal)]
    aws.dynamodb.meta.events.register("before-call", lambda **_: refusals.pop() if refusals else None)

    with pytest.raises(AwsUnavailable, match="ProvisionedThroughputExceeded"):
        run(RecordTable(aws, table).get("key"))


def attempts_on(*keys):
    return [Attempt(key, "anna", ["any"], "sent") for key in keys]


@pytest.mark.parametrize("reason", ["ThrottlingError", "TransactionConflict"])
def test_attempts_whose_transaction_is_cancelled_are_saved_one_by_one(table, reason):
    aws = Aws()
    cancelled = {
        "Error": {"Code": "TransactionCanceledException"},
        "CancellationReasons": [{"Code": reason}, {"Code": "ConditionalCheckFailed"}, {"Code": "None"}],
    }
    refusal = SimpleNamespace(status_code=400), cancelled
    aws.dynamodb.meta.events.register("before-call.dynamodb.TransactWriteItems", lambda **_: refusal)
    records = RecordTable(aws, table)
    run(records.put(Record("b", {})))

    async def save():
        attempts = Attempts(records)
        return await asyncio.gather(*(attempts.save(each, 60) for each in attempts_on(*"abc")))

    assert run(save()) == [True, False, True]


@pytest.mark.parametrize("is_queued", [True, False], ids=["queued", "in a transaction that fails"])
def test_an_attempt_that_was_given_up_is_not_written_after_it_was_freed(table, is_queued):
    aws, arrivals, go_on = Aws(), threading.Semaphore(0), threading.Event()

    def hold(**_):
        arrivals.release()
        go_on.wait()

    aws.dynamodb.meta.events.register("before-call.dynamodb.TransactWriteItems", hold)
    attempts = Attempts(records := RecordTable(aws, table))
    run(records.put(Record("taken", {})))

    def save(*keys):
        return [asyncio.create_task(attempts.save(each, 60)) for each in attempts_on(*keys)]

    async def give_up():
        others, (mine,) = [], attempts_on("mine")
        # A write queues only while every turn is taken.
        for turn in range(SIDE_BY_SIDE if is_queued else 0):
            others += save(*(f"{key}{turn}" for key in "abc"))
            assert await asyncio.to_thread(arrivals.acquire, timeout=30)
        saving = asyncio.create_task(attempts.save(mine, 60))
        beside = save("free") if is_queued else save("free", "taken")
        await (asyncio.sleep(0.05) if is_queued else asyncio.to_thread(arrivals.acquire, timeout=30))
        saving.cancel()
        await attempts.free(mine)
        go_on.set()
        assert all(await asyncio.gather(*others))
        return await asyncio.gather(*beside)

    try:
        assert run(give_up()) == ([True] if is_queued else [True, False])
    finally:
        go_on.set()
    assert run(records.get("mine")) is None


def test_a_record_is_taken_once(records):
    run(records.put(record := Record("key", {"name": "Jörg 🙂"})))

    assert [run(records.take("key")) for _ in range(2)] == [record, None]


def test_records_under_a_key_are_paged_newest_first(records):
    for key, position in [("a", "2"), ("a", "1"), ("b", "4"), ("a", "3")]:
        run(records.put(Record(key, {}, position=position)))

    pages = [run(records.newest("a", before, 2)) for before in (None, "2")]
    assert [[record.position for record in page] for page in pages] == [["3", "2"], ["1"]]


def test_expired_records_do_not_shorten_a_page(records):
    """A short page is taken for the end of a caller's cases."""
    for position in "123456":
        run(records.put(Record("a", {}, time.time() - 5 if position in "245" else None, position)))

    pages = [run(records.newest("a", before, 2)) for before in (None, "3")]
    assert [[record.position for record in page] for page in pages] == [["6", "3"], ["1"]]


def test_a_missing_table_is_an_error_and_not_an_absent_record(dynamodb):
    with pytest.raises(AwsUnavailable, match="ResourceNotFoundException"):
        run(RecordTable(Aws(), "missing").get("key"))


def catalog(version):
    return Catalog([], sources={"definition": version})


def read(table):
    """With a new store, which has no snapshot in memory."""
    return run(CatalogStore(Aws(), table).read())


def test_a_snapshot_larger_than_an_item_reads_back_whole(table):
    assert read(table) == (None, None)
    large = catalog(secrets.token_urlsafe(800_000))
    run(CatalogStore(Aws(), table).publish(large, 1, instead_of=None))

    pointer, found = read(table)
    assert (pointer.parts, found.sources) == (3, large.sources)


def test_of_overlapping_refreshes_the_one_that_began_last_stands(table):
    store = CatalogStore(Aws(), table)
    assert run(store.publish(catalog("second"), 20, instead_of=None))
    outdated, _ = read(table)

    assert run(store.publish(catalog("first"), 10, instead_of=None)) is None
    assert run(store.publish(catalog("third"), 30, instead_of=None))
    run(store.confirm(outdated, 25))
    pointer, found = read(table)
    assert found.sources == catalog("third").sources
    run(store.confirm(pointer, 40))
    assert read(table)[0] == replace(pointer, checked_at=40)


def test_old_snapshots_go_except_the_one_that_a_reader_may_hold(table, dynamodb, monkeypatch):
    store, long_ago = CatalogStore(Aws(), table), time.time() - 2 * GRACE_SECONDS

    def publish(number):
        return run(store.publish(catalog(str(number)), number, instead_of=read(table)[0]))

    with monkeypatch.context() as earlier:
        earlier.setattr(time, "time", lambda: long_ago)
        _, previous = publish(1), publish(2)
    current = publish(3)

    keys = {item["sk"]["S"].partition("#")[0] for item in dynamodb.scan(TableName=table)["Items"]}
    assert keys == {"-", previous, current}
