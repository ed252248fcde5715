"""A stopped turn is priced under whatever name its host gives the model."""

import pytest

from pactive_core.runtime.adapters.metering import Meter


@pytest.mark.parametrize(
    ("model", "dollars_for_a_million"),
    [
        ("claude-sonnet-4-5", 15),
        ("anthropic/claude-sonnet-4-5", 15),
        ("claude-opus-4-1[1m]", 75),
        ("global.anthropic.claude-sonnet-4-5-20250929-v1:0", 15),
        ("claude-sonnet-4-5@20250929", 15),
        ("a-model-of-my-own", None),
    ],
)
def test_a_models_price_is_found_by_its_name(model, dollars_for_a_million):
    meter = Meter()
    meter.add(model, output=1_000_000)

    usage = meter.usage(estimate=True)

    assert (usage.cost, usage.cost_estimated) == (dollars_for_a_million, bool(usage.cost))
