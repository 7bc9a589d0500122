import pytest

from tests.support.people import apply, unique
from tests.support.tools import tool_manifests


@pytest.fixture
def ledger(server, counting):
    """The name of a provider of its own, on the shared counting server."""
    apply(*tool_manifests(name := unique("p"), counting.over_http))
    return name
