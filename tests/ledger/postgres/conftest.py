from contextlib import closing

import pytest

from pactive_core import Pactive
from support.network import Network


@pytest.fixture
def p(root, database):
    """The library on an empty database."""
    with Pactive(root, database=database) as opened:
        yield opened


@pytest.fixture
def network(postgres):
    with closing(Network(postgres.port)) as between:
        yield between
