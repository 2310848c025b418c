import pytest

from tests.support.lists import ListServer


@pytest.fixture
def server():
    with ListServer() as server:
        yield server
