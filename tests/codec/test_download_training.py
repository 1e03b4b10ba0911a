"""The parts of download training: the steering of its price, its estimates, and the steps of its weights."""

import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shadenet.backends import open_device
from shadenet.codec.download import layouts
from shadenet.codec.download.probing import Probe
from shadenet.codec.download.rate import latent_bits
from shadenet.codec.download.steering import Goal, Steering
from shadenet.codec.settings import Request
from shadenet.codec.targets import Targets
from shadenet.errors import InputError
from shadenet.formats.ntex.download import round_weights
from shadenet.reference.model import forward
from shadenet.reference.sampling import drawn_texels
from tests.support import cases, checks
from tests.support.materials import described

MODEL = cases.DOWNLOAD


@pytest.mark.quick
@given(st.floats(0.3, 0.9), st.floats(1.5, 4), st.floats(0.3, 3), st.sampled_from(["bits", "error", "both"]))
def test_steering_lands_a_run_that_answers_late(slope, lag, wanted, kind):
    """The run's bits fall with the price to the power `slope`, and get there within about `lag` stages."""

    def result(price):
        return Goal(1e6 * (price / 3e-11) ** -slope, 3e-5 * (price / 3e-11) ** 0.6)

    exact = result(3e-11 * wanted)
    # With both, the error is out of reach, and the bits decide.
    goals = {"bits": Goal(exact.bits, 0), "error": Goal(math.inf, exact.error), "both": Goal(exact.bits, 1e-9)}
    steering, felt = Steering(goals[kind], result(1e-11)), 1e-11
    for _ in range(45):
        steering.follow(result(felt))
        felt *= (steering.price / felt) ** (1 / lag)
    assert result(felt) == pytest.approx(exact, rel=0.01)


@pytest.mark.quick
def test_only_a_miss_beyond_the_doubt_moves_the_price():
    steering = Steering(Goal(1e6, 0), Goal(1e6, 1e-4))
    first = steering.price
    steering.follow(Goal(1.2e6, 1e-4), doubt=0.2)
    assert steering.price == first
    steering.follow(Goal(1.3e6, 1e-4), doubt=0.2)
    assert first < steering.price < 1.2 * first


@pytest.mark.quick
def test_a_goal_that_nothing_reaches_keeps_the_price_finite():
    for goal in (Goal(1, 0), Goal(math.inf, 1e-30), Goal(math.inf, 0)):
        steering = Steering(goal, Goal(1, 0))
        for _ in range(2000):
            steering.follow(Goal(1e6, 1e-3))
        assert 0 < steering.price <= 1


def test_a_sample_of_cells_gives_the_bits_of_all():
    model = replace(MODEL, encoding=replace(MODEL.encoding, size=(300, 200)))
    parameters = cases.parameters(model)
    assert latent_bits(model, parameters, 500) == pytest.approx(latent_bits(model, parameters, 10**6), rel=0.03)


def test_the_steps_of_the_weights_cost_the_error_that_their_bits_are_worth():
    stack, parameters, price = checks.texel_stack(MODEL), cases.parameters(MODEL), 1e-8
    for array, values in zip(MODEL.parameters, MODEL.views(parameters).values()):
        values[:] = np.rint(values) if array.role == "grid" else values
    steps = Probe(MODEL, Targets(stack, 1), 4096, open_device("cpu")).weight_steps(parameters, price)
    rounded = parameters.copy()
    arrays = MODEL.views(rounded)
    for name, step in steps.items():
        arrays[name][:] = round_weights(arrays[name], step)

    x, _ = drawn_texels(replace(stack, sizes=stack.sizes[:1], shares=(1,)), 4096, 1, 0, 0)
    exact, coarse = (forward(MODEL, each, x).clip(0, 1) for each in (parameters, rounded))
    added = np.mean(np.square(coarse - exact) * [channel.weight for channel in stack.channels])
    # One bit fewer for each weight would give four times this error.
    assert added == pytest.approx(price * sum(arrays[name].size for name in steps) / math.log(4), rel=0.4)


@pytest.mark.quick
def test_the_decoder_grows_with_the_file():
    raw = described(1024, 1024)

    def cost(bits, **options):
        return replace(raw, network=layouts.network(raw, bits, Request(**options))).model.multiply_adds

    assert cost(1e4) < cost(2e5) < cost(1e6) < cost(1e7)
    assert cost(1e7, decoder="small") <= 4096 < cost(1e4, layout="default")


@pytest.mark.quick
@pytest.mark.parametrize("layout", ["2x4x3m", "2x6x8m", "4x4x8m+2x4x8m", "2x4x8m+4x8x8m", "bc1@1"])
def test_a_layout_that_cannot_be_priced_is_refused(layout):
    with pytest.raises(InputError, match=r"layout|grid"):
        layouts.parse_grids(layout)
