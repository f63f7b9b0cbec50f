"""A case keeps the rules of the diagram that it runs."""

from processcube_mcp.engine.client import Engine
from tests.access.staff import inbox, request, running_office, shown, start
from tests.support.diagrams import user_task


def payment(**properties):
    return request("Payment", user_task("Pay", lane="Manager", properties=properties))


def test_a_case_that_moves_to_the_newest_version_takes_no_others_with_it(emulator, issuer, monkeypatch):
    with running_office(emulator, issuer, payment(mcpFourEyes="true"), catalog_cache_seconds=0) as office:
        moving, staying = start(office.lena, "Payment"), start(office.lena, "Payment")
        office.engine.terminate(moving)
        office.engine.deploy(payment())
        office.stack.refresh()
        download = Engine.definition_run_by

        async def after_a_retry(engine, instance_id):
            await engine.retry(moving, latest_version=True)
            return await download(engine, instance_id)

        with monkeypatch.context() as patch:
            patch.setattr(Engine, "definition_run_by", after_a_retry)
            shown(office.olga, moving)

        assert office.refusal(office.lena, staying) == "own_case"
        assert inbox(office.lena, moving)


def test_a_holder_whom_only_the_running_version_bars_keeps_nobody_out(emulator, issuer):
    with running_office(emulator, issuer, payment(mcpFourEyes="true"), catalog_cache_seconds=0) as office:
        case = start(office.lena, "Payment")
        office.engine.reserve(office.task(case), "e-lena")
        office.engine.deploy(payment())
        office.stack.refresh()

        assert inbox(office.max, case)
