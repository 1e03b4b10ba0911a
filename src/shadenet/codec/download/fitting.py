"""Training a download file's decoder and latents for rate and distortion together."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from shadenet.codec.download.pilot import Measure, Pilot
from shadenet.codec.download.probing import Parameters, Probe, WeightSteps
from shadenet.codec.download.steering import Goal, Steering
from shadenet.codec.download.tuning import EFFORTS, Tuning
from shadenet.codec.pacing import Course, train
from shadenet.codec.protocol import Job
from shadenet.codec.settings import Request
from shadenet.codec.targets import level_shares, make_targets, starting_parameters
from shadenet.formats.ntex.contents import Contents
from shadenet.spec.model import ModelSpec
from shadenet.spec.priced import PricedPyramid
from shadenet.spec.pyramid import LatentPyramid
from shadenet.spec.training import CosineDecay, Loss, Recipe

_MARGIN_ERRORS, _LEAST_MARGIN = 5, 0.01
"""Texels that must stay at 0 or 1 need a margin of so many times the typical error. A wider one wastes bits."""
_MOST_PROBED = 1 << 16


class FittedDownload(NamedTuple):
    """The parameters of `contents.model`, the steps for `deflate`, and the work that they cost."""

    parameters: Parameters
    weight_steps: WeightSteps
    steps: int
    seconds: float


def fit(contents: Contents, job: Job, goal: Goal, measure: Measure, likely: Goal) -> FittedDownload:
    """Train the network of `contents` towards a goal. `likely` is the result that the plan foretells."""
    tuning = EFFORTS[job.request.effort or "fast"]
    model, texels = trained_model(contents.model), math.prod(contents.size)
    shares = level_shares(contents, contents.decoded_levels, tuning.least_share, tuning.second_level)
    widest = 3 * tuning.margin if goal.error else tuning.margin
    # Each margin is another kernel, so there are only a few.
    margin = round(min(max(_MARGIN_ERRORS * math.sqrt(goal.error or likely.error), _LEAST_MARGIN), widest), 2)
    targets = make_targets(contents, job.records, job.weights, shares, tuning.patch, margin=margin)
    initial = starting_parameters(model, contents, targets.stack, tuning.last_layer_scale, job.request.seed)
    batch, steps = tuning.work(texels)
    probe = Probe(model, targets, min(4 * batch, _MOST_PROBED), job.device)
    visits = batch * (job.request.steps or steps) / texels
    pilot = Pilot(model, contents, probe, Steering(goal, likely), measure, visits)
    stages = course(texels, job.request, tuning, lambda: pilot.price * texels / targets.unit)
    fitted = train(model, initial, targets, stages._replace(watch=pilot.watch), job.device, job.observe, job.turn)
    return FittedDownload(*pilot.finished(fitted.parameters), fitted.steps, fitted.seconds)


def trained_model(stored: ModelSpec) -> ModelSpec:
    """Return the model that training sees for that of a compact file with 8-bit codes."""
    plain = stored.encoding
    assert isinstance(plain, LatentPyramid)
    priced = PricedPyramid(plain.size, plain.levels, plain.grids, plain.period, plain.wrap)
    return replace(stored, inputs=4, encoding=priced)


def course(texels: int, request: Request, tuning: Tuning, price: Callable[[], float]) -> Course:
    """Rounding sharpens and the noise fades by stages. Then the latents freeze, and the decoder trains alone."""
    ends = [*np.linspace(0, tuning.knots[-1], tuning.stages + 1)[1:], 1]
    batch, usual = tuning.work(texels)

    def recipe(stage: int, steps: int) -> Recipe:
        frozen = stage == tuning.stages
        return Recipe(
            Loss("l2"),
            tuning.optimizer,
            tuning.latent_optimizer,
            CosineDecay(steps, warmup=min(50, steps // 4)),
            seed=request.seed,
            noise=float(np.interp(ends[stage], tuning.knots, tuning.noise)),
            sharpness=math.expm1(np.interp(ends[stage], tuning.knots, np.log1p(tuning.sharpness))),
            frozen=frozen,
            bit_price=price() / batch,
        )

    return Course(batch, request.steps or usual, request.time_limit, ends, recipe)
