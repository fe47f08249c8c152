import pytest

from tests.convert.helping import Desk


@pytest.fixture
def desk(tmp_path):
    return Desk(tmp_path)
