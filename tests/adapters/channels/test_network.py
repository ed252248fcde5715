"""What the channels' HTTP calls share."""

import pytest
from httpx import Response

from pactive_adapters.channels.network import read_file
from pactive_core.adapter import Refused


@pytest.mark.parametrize(
    ("status", "fault"), [(404, Refused), (429, ConnectionError), (503, ConnectionError)]
)
def test_a_file_is_refused_for_good_only_if_another_try_cannot_help(status, fault):
    with pytest.raises(fault, match=str(status)):
        read_file(Response(status), 10)
