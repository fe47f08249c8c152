import pytest

from tests.service.support import serving
from tests.support import write_trust


@pytest.fixture(scope="package")
def trust_file(tmp_path_factory):
    return write_trust(tmp_path_factory.mktemp("trust"))


@pytest.fixture(scope="package")
def server(trust_file):
    with serving(trust_file) as running:
        yield running
