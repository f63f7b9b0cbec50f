"""Fixtures for all tests. `make_stack` comes from the plugin that deployers use too."""

import gc
import os
import random
import resource
import uuid
from functools import cache
from unittest import mock

import botocore.hooks
import botocore.session
import httpx
import pytest

# Before any test imports the SDK, so that its models are built on first use, as in the deployed function.
import processcube_mcp.endpoint  # noqa: F401
from processcube_mcp.settings import PREFIX
from processcube_mcp_local.emulator import DUMMY_CREDENTIALS
from processcube_mcp_local.engine import runtime


def pytest_configure():
    # No test sees the developer's AWS account or settings.
    for name in [name for name in os.environ if name.startswith(("AWS_", PREFIX))]:
        del os.environ[name]
    os.environ.update(DUMMY_CREDENTIALS, SAM_CLI_TELEMETRY="0")
    # A handler's sockets last until it is collected, and macOS allows only 256 by default.
    files, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= files < 4096 and not 0 <= most < 4096:
        resource.setrlimit(resource.RLIMIT_NOFILE, (4096, most))
    _share_start_up_work()


def _share_start_up_work():
    """Each handler would redo these, which is most of a short test's time."""
    botocore.session.create_loader = cache(botocore.session.create_loader)
    botocore.hooks.EventAliaser._alias_event_name = staticmethod(
        cache(botocore.hooks.EventAliaser(None)._alias_event_name)
    )
    httpx._transports.default.create_ssl_context = cache(httpx.create_ssl_context)


def pytest_collection_finish():
    # The collector would keep going through all modules and tests.
    gc.freeze()
    gc.set_threshold(10_000, 5, 5)


@pytest.fixture(autouse=True)
def same_engine_ids(request):
    """Ids decide the order of equal times and which steps a quirk hits, so each run gets the same."""
    chance = random.Random(request.node.nodeid)
    with mock.patch.object(runtime, "uuid4", lambda: uuid.UUID(int=chance.getrandbits(128), version=4)):
        yield


@pytest.fixture(scope="session")
def emulator(processcube_emulator):
    return processcube_emulator


@pytest.fixture(scope="session")
def issuer(processcube_issuer):
    return processcube_issuer
