"""What a download file aims at, which of its maps are stored without loss, and how large its network is."""

import math
from dataclasses import replace
from typing import NamedTuple

from shadenet.codec.budget import OverBudgetError, budget_bytes, leaves_room
from shadenet.codec.download import layouts
from shadenet.codec.download.lossless import HEADER_BYTES, lossless_bytes
from shadenet.codec.download.spectrum import Spectrum, sample_blocks
from shadenet.codec.download.steering import Goal
from shadenet.codec.draft import Draft
from shadenet.codec.floors import Floor
from shadenet.formats.ntex.contents import Contents
from shadenet.formats.ntex.download.layout import MAX_WORDS
from shadenet.formats.ntex.header import file_size
from shadenet.formats.ntex.made_mips import can_make_mips
from shadenet.formats.ntex.schema import SectionKind

DEFAULT_PSNR = 42
"""The quality of the maps that are not exact, if the request names neither a size nor a quality."""
DEFAULT_BPP, _DEFAULT_LEAST_BYTES = 5, 6000
"""A material that cannot reach that quality within these bits gets what they allow. A small one may take the bytes."""
_MIPS_COST = 1.15
_TRIFLE = 0.02
"""A map is worth keeping exact if that makes the file larger by no more than this share."""
_DOUBT = 2
"""The factor by which the foretold size may be too small."""
_LEAST_WEIGHT_BITS, _LEAST_BPP = 7, 0.01


class Aim(NamedTuple):
    """The smallest file that reaches `floors`, but none over `budget` bytes. With no floors, the best within it."""

    floors: list[Floor]
    budget: float
    likely: Goal = Goal(1, 0)
    """The bits of the latents that are foretold, and the mean square of the channels that they code."""


class Plan(NamedTuple):
    """A download file before training."""

    contents: Contents
    aim: Aim
    expected_bytes: int
    lossless_bytes: float
    """About the size of the file that loses nothing, or infinity if that is known to be of no use."""


def plan(draft: Draft) -> Plan:
    """Raise `OverBudgetError` if no file fits the request's bpp."""
    return _Planner(draft).plan()


def lossless_file_bytes(draft: Draft, limit: float) -> float:
    """Return about the size of the file that loses nothing, or infinity if that is clearly over `limit`."""
    contents = lossless_contents(draft)
    chains = [chain[:1] for chain in draft.chains] if makes_mips(draft, contents) else draft.chains
    return HEADER_BYTES + sum(lossless_bytes(contents.maps[number], chains[number], limit) for number in draft.varying)


def lossless_contents(draft: Draft) -> Contents:
    """Return the file that loses nothing. Raw records can leave their mips to the reader, and exact maps cannot."""
    raw = draft.raw()
    return raw if makes_mips(draft, raw) and not draft.asked and not draft.few else draft.raw(draft.varying)


def makes_mips(draft: Draft, contents: Contents) -> bool:
    """Return whether a file can leave its mips to the reader, who then gets better ones for no bytes."""
    is_authored = any(output.map in draft.authored for output in contents.outputs)
    return can_make_mips(contents) and not is_authored and file_size(contents) <= 4 * MAX_WORDS


def mean_square(psnr: float) -> float:
    """Return the mean squared error that a PSNR stands for."""
    return float(10 ** (-psnr / 10))


class _Planner:
    def __init__(self, draft: Draft) -> None:
        self._draft, self._request, self._plain = draft, draft.request, draft.raw()
        self._limit = budget_bytes(self._plain, self._request.bpp)
        codes_mips = self._plain.outputs and self._with_network(self._plain, 0).decoded_levels > 1
        self._texels = math.prod(self._plain.size) * (_MIPS_COST if codes_mips else 1)
        self._coded: dict[int, float] = {}
        planes = self._plain.planes(draft.records(self._plain)[0], 0)
        self._samples = [
            (output.map, sample_blocks(plane) * math.sqrt(weight) * (output.high - output.low) / (high - low))
            for output, plane, weight in zip(self._plain.outputs, planes, draft.weights(self._plain))
            for low, high in [output.code_range]
        ]

    def plan(self) -> Plan:
        draft, kept = self._draft, set(self._draft.asked)
        if self._request.layout is None:
            kept = self._with_cheap(self._with_few_valued(kept))
        raw, aim, exact = draft.raw(kept), self._aim(kept), self._exact_bytes(kept)
        if not raw.outputs:
            if (whole := lossless_contents(draft)).outputs:
                raw, exact = whole, lossless_file_bytes(draft, math.inf)
            return Plan(raw, aim, round(exact), exact)
        step = self._step(kept)
        latents = self._lossy_bytes(kept, step)
        aim = aim._replace(likely=Goal(8 * latents, self._spectrum(kept).cost(step).error / len(raw.outputs)))
        contents = self._with_network(raw, 8 * latents)
        raw_levels = 0 if makes_mips(draft, contents) else contents.section_bytes(SectionKind.RAW)
        least = exact + raw_levels + _network_bytes(contents)
        expected = min(least + latents, aim.budget) if aim.floors else aim.budget

        lossless = math.inf
        if self._request.layout is None and draft.allowed == draft.varying:
            lossless = lossless_file_bytes(draft, min(_DOUBT * expected, self._limit))
        # A budget is the user's to spend, so a lossless file that fits is the best that it can buy.
        if lossless <= min(self._limit, max(expected / _DOUBT, least) if aim.floors else math.inf):
            return Plan(lossless_contents(draft), aim, round(lossless), lossless)
        if least > self._limit:
            raise OverBudgetError.of(raw, self._request.bpp, math.ceil(min(least, lossless)))
        return Plan(contents, aim, round(min(expected, lossless)), lossless)

    def _with_network(self, raw: Contents, bits: float) -> Contents:
        network = layouts.network(raw, bits, self._request)
        alone = replace(raw, network=replace(network, levels=1))
        return alone if makes_mips(self._draft, alone) else replace(raw, network=network)

    def _aim(self, kept: set[int]) -> Aim:
        if self._request.searches:
            return Aim(self._draft.floors, self._limit)
        if self._request.bpp is not None:
            return Aim([], self._limit)
        # A file's PSNR counts its exact channels too, which must not lower the quality of the others.
        lossy = sum(number not in kept for number, _ in self._samples)
        psnr = DEFAULT_PSNR + 10 * math.log10(max(len(self._samples), 1) / max(lossy, 1))
        ceiling = max(budget_bytes(self._plain, DEFAULT_BPP), _DEFAULT_LEAST_BYTES)
        return Aim([Floor(None, psnr)], ceiling + self._exact_bytes(kept))

    def _exact_bytes(self, kept: set[int], limit: float = math.inf) -> float:
        """Return the size of a file of these maps alone, or infinity if that is clearly over the limit."""
        total = float(HEADER_BYTES)
        for number in sorted(kept):
            if total > limit:
                return math.inf
            each, chain = self._plain.maps[number], self._draft.chains[number]
            size = self._coded.get(number) or lossless_bytes(each, chain, limit - total)
            if size < math.inf:
                self._coded[number] = size
            total += size
        return total

    def _spectrum(self, kept: set[int]) -> Spectrum:
        return Spectrum([sample for number, sample in self._samples if number not in kept])

    def _step(self, kept: set[int]) -> float:
        """Return the step at which a transform coder would meet the aim."""
        floors, budget, _ = self._aim(kept)
        error = len(self._samples) * min((mean_square(floor.psnr) for floor in floors), default=0)
        bits = 8 * max(budget - self._exact_bytes(kept), 0) / self._texels
        return self._spectrum(kept).step_for(bits, error)

    def _lossy_bytes(self, kept: set[int], step: float) -> float:
        return self._spectrum(kept).cost(step).bits * self._texels / 8

    def _with_few_valued(self, kept: set[int]) -> set[int]:
        """Add as many few-valued maps as there is room for, giving up the largest first."""
        candidates = sorted(set(self._draft.few) - kept, key=lambda number: self._exact_bytes({number}))
        while candidates and not self._has_room(kept.union(candidates)):
            candidates.pop()
        return kept.union(candidates)

    def _has_room(self, kept: set[int]) -> bool:
        size = self._exact_bytes(kept)
        return size <= self._limit if kept == set(self._draft.varying) else leaves_room(self._plain, self._limit, size)

    def _with_cheap(self, kept: set[int]) -> set[int]:
        """Add the maps that take no more bytes when exact than they would add to the latents."""
        step = self._step(kept)
        whole, cheap = self._lossy_bytes(kept, step), set()
        for number in set(self._draft.allowed) - kept:
            worth = whole - self._lossy_bytes(kept | {number}, step) + _TRIFLE * whole
            if self._exact_bytes({number}, HEADER_BYTES + worth) <= HEADER_BYTES + worth:
                cheap.add(number)
        return kept | cheap if self._has_room(kept | cheap) else kept


def _network_bytes(contents: Contents) -> float:
    """Return about the least that a network can take."""
    weights = sum(each.size for each in contents.decoder_arrays)
    return 2 * HEADER_BYTES + (_LEAST_WEIGHT_BITS * weights + _LEAST_BPP * contents.texels) / 8
