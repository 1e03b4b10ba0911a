"""The download codec, as the rest of the package sees it."""

import math
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from shadenet.codec.budget import OverBudgetError, budget_bytes
from shadenet.codec.compact.codec import Compact
from shadenet.codec.download import layouts
from shadenet.codec.download.tuning import EFFORTS
from shadenet.codec.floors import margin
from shadenet.codec.protocol import Codec, Indices, Outcome, Task
from shadenet.codec.results import Results
from shadenet.codec.settings import CODEC_VERSION, Request
from shadenet.formats.ntex import File
from shadenet.formats.ntex.contents import Contents
from shadenet.material.bcn import bcn_bytes

if TYPE_CHECKING:
    from shadenet.codec.draft import Draft


class Download(Codec):
    """A compact file that is trained to be cheap to entropy-code, and is decoded once, on load."""

    name = "download"
    decoders = ("default", "small")
    keeps_exact = True
    rival = "sources"
    never_grows = True

    def check_layout(self, layout: str) -> None:
        """Raise `InputError` unless the text names latent grids that can be priced."""
        layouts.parse_grids(layout)

    def foresee(self, draft: "Draft") -> tuple[Contents, int]:
        """Return the planned file, and an estimate of its bytes that may be off by a factor of two."""
        from shadenet.codec.download.plan import plan

        planned = plan(draft)
        return planned.contents, planned.expected_bytes

    def solve(self, task: Task) -> Outcome:
        """Train towards the request's size or quality, and keep the lossless file where that is the better one."""
        from shadenet.codec.download.landing import land
        from shadenet.codec.download.plan import lossless_contents, lossless_file_bytes, makes_mips, plan
        from shadenet.formats.ntex.download import deflate

        def without_loss(contents: Contents) -> Outcome:
            return task.assess(deflate(draft.write(contents), makes_mips=makes_mips(draft, contents)))

        draft, request = task.draft, task.draft.request
        contents, aim, _, lossless_bytes = plan(draft)
        budget = budget_bytes(contents, request.bpp)
        results = Results(draft.floors, budget)
        if contents.network:
            results.add(land(task, contents, aim, strict=request.searches or request.bpp is not None))
            if not results.passed and not request.searches and request.bpp is None:
                # A map's own floor can make the default file grow.
                results.add(land(task, contents, aim._replace(floors=draft.floors, budget=budget), strict=True))
        else:
            results.add(without_loss(contents))

        unreached = margin(draft.floors, results.best.quality) < 0 and budget == math.inf
        may_be_lossless = contents.network and request.layout is None and draft.allowed == draft.varying
        if may_be_lossless and len(results.best.file.data) > budget:
            # The plan looked no further than the budget, and the refusal below must name the true minimum.
            lossless_bytes = lossless_file_bytes(draft, len(results.best.file.data))
        if may_be_lossless and (unreached or lossless_bytes < len(results.best.file.data)):
            results.add(without_loss(lossless_contents(draft)))
        if len(results.best.file.data) > budget:
            raise OverBudgetError.of(contents, request.bpp, len(results.best.file.data))
        return results.best

    def work(self, request: Request, texels: int) -> tuple[int, int]:
        """Return the batch and the steps of the request's effort."""
        batch, steps = EFFORTS[request.effort or "fast"].work(texels)
        return batch, request.steps or steps

    def inputs(self, file: File, level: int, x: Indices, y: Indices) -> NDArray[Any]:
        """Return those of the compact file that this one inflates to."""
        return Compact().inputs(file, level, x, y)

    def video_memory(self, contents: Contents) -> int:
        """Return the bytes of the BCn textures that the file is transcoded to."""
        return bcn_bytes(contents)

    def fingerprint(self, request: Request) -> str:
        """Return the codec's version, its shapes and the request's tuning."""
        return repr((CODEC_VERSION, layouts.LAYOUTS, layouts.DECODERS, EFFORTS[request.effort or "fast"]))
