"""Losses, optimisers and schedules, and the recipe that joins them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields

from shadenet.errors import InputError
from shadenet.spec.checks import choice, flag, instance, integer, listed, real, settle
from shadenet.spec.model import ModelSpec, Parameter

MAX_STEPS = 2**31 - 1
MAX_OWN_STEPS = 4095
"""A grid value that has taken this many goes by the run's count."""
NEWTON_SCHULZ = (3.4445, -4.775, 2.0315)
NEWTON_SCHULZ_STEPS = 5
MUON_LEAST_NORM = 1e-15
"""A smaller direction counts as zero. Its squares would underflow, and too low a norm makes those steps diverge."""

LOSSES = (
    "l2",
    "l1",
    "relative_l2",
    "relative_l1",
    "relative_l2_luminance",
    "mape",
    "smape",
    "cross_entropy",
    "variance",
    "huber",
    "clamped_l2",
    "log_l1",
    "log_l2",
)
AT_END = 2.0**-18
"""For `clamped_l2`, a target this near to 0 or 1 is there. That is less than one step of a 16-bit image."""


@dataclass(frozen=True)
class Loss:
    """A loss by name.

    Args:
        name: One of `LOSSES`.
        delta: Where `huber` turns from square to linear, and where `log_l1` and `log_l2` turn from linear to
            logarithmic.
        margin: For `clamped_l2`, which suits outputs that will be clamped to 0..1. It is `l2`, except where the target
            is 0 or 1: there it wants the output to be at least `margin` past that end, and any more costs nothing.
        output_weights: A factor on the loss of each output. An output of weight zero is ignored, whatever its target.

    Raises:
        InputError: An argument is out of range, or belongs to another loss.
    """

    name: str
    delta: float = 1.0
    margin: float = 0.0
    output_weights: Sequence[float] | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        settle(self, name=choice("loss", self.name, LOSSES), delta=real("delta", self.delta, 1e-30))
        if self.name not in ("huber", "log_l1", "log_l2") and self.delta != Loss.delta:
            raise InputError(f"delta belongs to huber, log_l1 and log_l2, not to {self.name}.")
        settle(self, margin=real("margin", self.margin, 0, 1))
        if self.name != "clamped_l2" and self.margin:
            raise InputError(f"margin belongs to clamped_l2, not to {self.name}.")
        if self.output_weights is not None:
            if not listed(self.output_weights):
                raise InputError(f"output_weights must list a number for each output, not {self.output_weights!r}.")
            settle(self, output_weights=tuple(real("An output's weight", each, 0) for each in self.output_weights))


@dataclass(frozen=True)
class Optimizer:
    """What every optimiser has.

    Args:
        learning_rate: The size of a step, which the schedule multiplies.
        l2: Each weight times this factor is added to its gradient.
        weight_decay: Apart from the gradient, each weight loses `learning_rate * weight_decay` of itself in a step.

    Raises:
        InputError: An argument is out of range.
    """

    learning_rate: float = 1e-3
    l2: float = field(default=0.0, kw_only=True)
    weight_decay: float = field(default=0.0, kw_only=True)

    def __post_init__(self) -> None:
        for each in fields(self):
            if each.type is float:
                high = 0.999999 if each.name in ("beta1", "beta2", "momentum") else 1e30
                low = 1e-30 if each.name == "epsilon" else 0
                settle(self, **{each.name: real(each.name, getattr(self, each.name), low, high)})


@dataclass(frozen=True)
class SGD(Optimizer):
    """Gradient descent.

    Args:
        momentum: The share of the last step's direction that is added to the gradient, as in PyTorch.

    The other arguments and the errors are those of `Optimizer`.
    """

    momentum: float = 0.0


@dataclass(frozen=True)
class Adam(Optimizer):
    """The Adam optimiser, which divides each weight's mean gradient by its root mean square.

    Args:
        beta1: The share of the mean gradient that a step keeps.
        beta2: The share of the mean squared gradient that a step keeps.
        epsilon: What is added to the root mean square before the division.
        absolute_decay: Each weight also moves `learning_rate * absolute_decay` towards zero in a step.
        variant: "pytorch" or "tiny-cuda-nn". The second corrects the moments' bias through the rate, and counts each
            grid value's own steps.

    The other arguments and the errors are those of `Optimizer`.
    """

    beta1: float = 0.9
    beta2: float = 0.999
    epsilon: float = 1e-8
    absolute_decay: float = field(default=0.0, kw_only=True)
    variant: str = field(default="pytorch", kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        settle(self, variant=choice("variant of Adam", self.variant, ("pytorch", "tiny-cuda-nn")))


@dataclass(frozen=True)
class Lion(Optimizer):
    """The Lion optimiser. Each weight moves by the rate, against the sign of a blend of its gradient and its momentum.

    Args:
        beta1: The momentum's share of that blend.
        beta2: The share of the momentum that a step keeps.

    The other arguments and the errors are those of `Optimizer`.
    """

    learning_rate: float = 1e-4
    beta1: float = 0.9
    beta2: float = 0.99


@dataclass(frozen=True)
class Muon(Optimizer):
    """The Muon optimiser: orthogonalised Nesterov momentum, for every matrix but the last.

    Args:
        momentum: The share of the momentum that a step keeps.
        rest: The `SGD`, `Adam` or `Lion` that trains everything else.

    The other arguments and the errors are those of `Optimizer`.
    """

    learning_rate: float = 0.02
    momentum: float = 0.95
    rest: Optimizer = Adam(5e-3)

    def __post_init__(self) -> None:
        super().__post_init__()
        _elementwise("rest", self.rest)


def _elementwise(what: str, optimizer: object) -> None:
    if not isinstance(optimizer, SGD | Adam | Lion):
        raise InputError(f"{what} must be SGD(...), Adam(...) or Lion(...), not {optimizer!r}.")


@dataclass(frozen=True)
class Schedule:
    """A factor on every learning rate. It rises linearly over the first `warmup` steps."""

    warmup: int = field(default=0, kw_only=True)

    def __post_init__(self) -> None:
        settle(self, warmup=integer("warmup", self.warmup, 0, MAX_STEPS))


@dataclass(frozen=True)
class CosineDecay(Schedule):
    """A factor that follows half a cosine from 1 down to `final` over `steps` steps, and then stays there.

    `warmup` is as in `Schedule`. Raises `InputError` if an argument is out of range.
    """

    steps: int
    final: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        settle(self, steps=integer("steps", self.steps, 1, MAX_STEPS), final=real("final", self.final, 0, 1))


@dataclass(frozen=True)
class StepDecay(Schedule):
    """A schedule that multiplies by `factor` at step `start`, and again every `interval` steps up to step `end`.

    `warmup` is as in `Schedule`. Raises `InputError` if an argument is out of range.
    """

    factor: float = 0.1
    start: int = 10_000
    interval: int = 10_000
    end: int = MAX_STEPS

    def __post_init__(self) -> None:
        super().__post_init__()
        settle(
            self,
            factor=real("factor", self.factor, 1e-30, 1e3),
            start=integer("start", self.start, 0, MAX_STEPS),
            interval=integer("interval", self.interval, 1, MAX_STEPS),
            end=integer("end", self.end, 0, MAX_STEPS),
        )


@dataclass(frozen=True)
class Recipe:
    """Everything about training but the data.

    With `sparse`, a grid value whose gradient is exactly zero is left alone, moments and all. A quantised value
    is read with uniform noise, `noise` steps wide. Once it is within `snap` steps of a code, it takes that code for
    good. With `frozen`, quantised grids are rounded and no grid trains. The endpoints of blocks have their own noise
    and snap, and their learning rate is that of grids times `endpoint_rate`.

    A whole number gets normal noise of deviation `noise`, and is then rounded softly with `sharpness`.
    `bit_price` is the price that the samples of a `TexelStack` give to a `PricedPyramid`.
    """

    loss: Loss
    optimizer: Optimizer
    grid_optimizer: Optimizer | None = None
    schedule: Schedule = Schedule()
    ema: float | None = None
    sparse: bool = True
    deterministic: bool = False
    seed: int = 0
    noise: float = 1.0
    snap: float = 0.0
    frozen: bool = False
    endpoint_rate: float = 1.0
    endpoint_noise: float = 1.0
    endpoint_snap: float = 0.0
    sharpness: float = 0.0
    bit_price: float = 0.0

    def __post_init__(self) -> None:
        instance("loss", self.loss, Loss, "a name such as 'l2', or a Loss")
        if not isinstance(self.optimizer, SGD | Adam | Lion | Muon):
            raise InputError(f"optimizer must be SGD(...), Adam(...), Lion(...) or Muon(...), not {self.optimizer!r}.")
        if self.grid_optimizer is not None:
            _elementwise("grid_optimizer", self.grid_optimizer)
        instance("schedule", self.schedule, Schedule, "a schedule such as CosineDecay(1000)")
        for name in ("sparse", "deterministic", "frozen"):
            flag(name, getattr(self, name))
        settle(self, seed=integer("seed", self.seed, 0, 2**32 - 1))
        limits = {"noise": 2, "snap": 0.5, "endpoint_rate": 1e30, "endpoint_noise": 2, "endpoint_snap": 0.5}
        limits |= {"sharpness": 1e6, "bit_price": 1e30}
        settle(self, **{name: real(name, getattr(self, name), 0, most) for name, most in limits.items()})
        if self.ema is not None:
            settle(self, ema=real("ema", self.ema, 0, 0.999999))

    @property
    def rules(self) -> tuple[Optimizer, Optimizer, Optimizer]:
        """The optimisers of hidden matrices, of the other dense arrays, and of grids."""
        rest = self.optimizer.rest if isinstance(self.optimizer, Muon) else self.optimizer
        return self.optimizer, rest, self.grid_optimizer or rest

    def check(self, model: ModelSpec) -> None:
        """Raise `InputError` if the loss does not suit the model."""
        weights = self.loss.output_weights
        if weights is not None and len(weights) != model.outputs:
            raise InputError(f"output_weights lists {len(weights)} numbers, but the model has {model.outputs} outputs.")
        if self.loss.name == "relative_l2_luminance" and model.outputs < 3:
            raise InputError(f"relative_l2_luminance needs 3 outputs or more, not {model.outputs}. Use relative_l2.")


def rule_of(model: ModelSpec, parameter: Parameter) -> int:
    """Which of `Recipe.rules` trains this array."""
    if parameter.role == "matrix" and parameter.offset != model.layers[-1].weight:
        return 0
    return 2 if parameter.role == "grid" else 1
