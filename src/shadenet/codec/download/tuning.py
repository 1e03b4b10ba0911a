"""The numbers by which the download codec trains, at each effort."""

from dataclasses import dataclass

from shadenet.codec.effort import batch_for, lengthening
from shadenet.spec.training import Adam, Muon


@dataclass(frozen=True)
class Tuning:
    """One effort's settings. `docs/internals/download.md` says how they were found."""

    batch: int
    steps: int
    share: float = 1 / 8
    """The most of a small image's texels that a batch has."""
    growth: float = 0.35
    """Above 1024² texels, the steps grow as the texels to this power."""
    patch: int = 1
    """A batch is drawn in squares of this side."""
    least_share: float = 0.004
    """No level gets much less of a batch than this."""
    second_level: float = 0.3
    """Level 1 shares its latents with level 0, and is drawn only this often for each of its texels."""
    optimizer: Muon = Muon(0.028, 0.95, Adam(0.012, 0.9, 0.99, 1e-15), weight_decay=0.007)  # noqa: RUF009
    latent_optimizer: Adam = Adam(0.18, 0.8, 0.997, 1e-15)  # noqa: RUF009
    """Its learning rate is in codes."""
    knots: tuple[float, ...] = (0, 0.62, 0.95)
    """Shares of the run. After the last, the latents are frozen."""
    noise: tuple[float, ...] = (0.18, 0.2, 0.195)
    sharpness: tuple[float, ...] = (0.15, 6, 35)
    """These two are as in `Recipe`, at each knot."""
    stages: int = 50
    last_layer_scale: float = 0.1
    margin: float = 0.02
    """The widest margin of `make_targets` in a run that aims at a size. One that aims at a quality may triple it."""

    def work(self, texels: int) -> tuple[int, int]:
        """Return the batch and the steps for an image of so many texels."""
        return batch_for(texels, self.batch, self.share), round(self.steps * lengthening(texels, self.growth))


_FAST = Tuning(16384, 9000, knots=(0, 0.7, 0.95), noise=(0.12, 0.18, 0.195), sharpness=(0, 3, 35))
"""A short run does better with less noise, and with latents that stay soft for longer."""
EFFORTS = {"fast": _FAST, "balanced": Tuning(65536, 40000), "best": Tuning(65536, 110000)}
