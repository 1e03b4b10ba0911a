"""The export of a model with the shaders that train it. docs/guides/training.md describes a step and its buffers."""

import math
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from shadenet.errors import InputError
from shadenet.exports.fragments import Shader
from shadenet.exports.lessons import FRESH
from shadenet.exports.options import Options
from shadenet.exports.packing import pack, within_limit
from shadenet.exports.resources import Kind, Resource
from shadenet.exports.sources import encoding, learning, words
from shadenet.exports.sources.model import ModelSource
from shadenet.exports.sources.source import THREADS, Files
from shadenet.exports.tape import CHUNK, FUSED_THREADS, plan_tape
from shadenet.exports.targets.glsl import MATRIX_EXTENSIONS
from shadenet.formats.checkpoint import Checkpoint
from shadenet.scalar.optimizers import RATE_WORDS, hyper_words
from shadenet.spec.serial import to_json
from shadenet.spec.training import Muon, Recipe

CONTROL = "steps", "skipped", "loss", "scale", "headroom", "peak", "spoilt", "overflowed", "multiplied"
"""The first words of the buffer `control`. The recipe's numbers follow them."""
HEADROOM = 4.0
"""Gradients are scaled so that the largest at the outputs is about this."""
COPIES, CROWDED = 8, 16384
"""The sums of the tables' first `CROWDED` values are kept so many times, so that fewer threads add to each."""
_GROUPS_ACROSS = 1024
_BUFFERS = (
    *("data", "inputs", "outputs"),
    *("targets", "control", "tape", "losses", "table_sums", "sums", "parameters", "moments"),
)
"""The buffers, in the order of their bindings. The first three are those of any model's export."""


class _Dispatch(NamedTuple):
    """An entry point, and how it declares each buffer that it uses."""

    groups: tuple[int, int]
    buffers: dict[str, Kind]


class TrainingSource(ModelSource):
    """A model, whose data is rewritten by each step of training."""

    def __init__(self, model: Checkpoint, options: Options) -> None:
        super().__init__(model, options)
        spec, self._batch = model.spec, options.batch
        self._progress = model.progress or FRESH
        _refuse_what_shaders_cannot_train(model, self._progress.recipe)
        self._values_in_all = self.values["data_words"] * 32 // self.values["bits"]
        self._tables = self._values_in_all - self._places.end if spec.size > spec.network_size else 0
        self._float_atomics = has_matrices = options.method == "cooperative"
        self._tape = plan_tape(
            self._places, self.values.get("sizes", []), self._batch, options.per_thread, has_matrices
        )
        self.values |= learning.values(spec, self._progress.recipe) | {
            "batch": self._batch,
            "tape": self._tape,
            "tape_binding": self._binding("tape"),
            "chunk": CHUNK,
            "fused": 0,
            "shapes": list(dict.fromkeys((each.gradients.block, each.inputs.block) for each in self._tape.layers)),
            "values_in_all": self._values_in_all,
            "control": CONTROL,
            "headroom": HEADROOM,
            "network_values": self._places.end,
            "copies": COPIES,
            "crowded": min(self._tables, CROWDED),
            "table_values": self._tables,
            "float_atomics": self._float_atomics,
            "groups_across": _GROUPS_ACROSS,
            "scatters": encoding.scatters(spec, self.values["bits"], self._places.end) if self._tables else "",
        }
        for name, size in self._sizes.items():
            within_limit(size, holder=f"the buffer {name}, for a batch of {self._batch:,},")

    @cached_property
    def _sizes(self) -> dict[str, int]:
        """The bytes of each buffer."""
        spec, tape = self._model.spec, self._tape
        sizes = {
            "data": 4 * self.values["data_words"],
            "inputs": 4 * self._batch * spec.inputs,
            "outputs": 4 * self._batch * spec.outputs,
            "targets": 4 * self._batch * spec.outputs,
            "control": len(self._control),
            "tape": 16 * tape.quads,
            "losses": 4 * tape.rows,
            "table_sums": (4 if self._float_atomics else 8) * (self._tables + (COPIES - 1) * self.values["crowded"]),
            "sums": 4 * (tape.slices + 1) * tape.slice_floats,
            "parameters": 4 * self._values_in_all,
            "moments": 8 * self._values_in_all,
        }
        return {name: size for name, size in sizes.items() if size}

    @cached_property
    def _control(self) -> bytes:
        counters = np.zeros(len(CONTROL), "<u4")
        counters[[CONTROL.index("steps"), CONTROL.index("skipped")]] = self._progress.steps, self._progress.skipped
        counters.view("<f4")[[CONTROL.index("scale"), CONTROL.index("headroom")]] = 1, HEADROOM
        return counters.tobytes() + hyper_words(self._progress.recipe).astype("<u4").tobytes()

    @cached_property
    def _dispatches(self) -> dict[str, _Dispatch]:
        tape, samples = self._tape, (math.ceil(self._batch / THREADS), 1)
        gradient = Kind.OUTPUTS if self._float_atomics else Kind.ATOMIC_WORDS
        learn = {"data": Kind.BUFFER, "inputs": Kind.INPUTS, "targets": Kind.INPUTS, "control": Kind.ATOMIC_WORDS}
        learn |= {"tape": Kind.OUTPUT_QUADS, "losses": Kind.OUTPUTS, "table_sums": gradient}
        multiply = {"tape": Kind.INPUT_QUADS, "losses": Kind.INPUTS, "sums": Kind.OUTPUTS}
        if tape.fuses:
            samples = tape.slices, 1
            del learn["tape"]
            learn["sums"], multiply["control"] = Kind.OUTPUTS, Kind.INPUT_WORDS
        update = {"data": Kind.OUTPUT_QUADS, "control": Kind.INPUT_WORDS, "table_sums": Kind.OUTPUT_QUADS}
        update |= {"sums": Kind.INPUT_QUADS, "parameters": Kind.OUTPUT_QUADS, "moments": Kind.OUTPUT_QUADS}
        groups = math.ceil(self._values_in_all / 8 / THREADS)
        dispatches = {
            "fit": _Dispatch(samples, learn),
            "backpropagate": _Dispatch(samples, learn),
            "multiply": _Dispatch((tape.slices, tape.tasks + 1), multiply),
            "sum": _Dispatch(
                (math.ceil(tape.slice_floats / THREADS), 1), {"control": Kind.OUTPUT_WORDS, "sums": Kind.OUTPUTS}
            ),
            "update": _Dispatch((min(groups, _GROUPS_ACROSS), math.ceil(groups / _GROUPS_ACROSS)), update),
            "conclude": _Dispatch((1, 1), {"control": Kind.OUTPUT_WORDS, "sums": Kind.INPUTS}),
        }
        unused = {*_BUFFERS} - {*self._sizes}
        for name, (_, buffers) in dispatches.items():
            for buffer in unused | ({"sums"} if name == "update" and not self._places.layers else set()):
                buffers.pop(buffer, None)
        return dispatches

    def _declare(self, shader: Shader, dispatch: str, *names: str) -> None:
        kinds = self._dispatches[dispatch].buffers
        shader.declare(*(Resource(name, kinds[name], self._binding(name)) for name in names if name in kinds))

    def _binding(self, buffer: str) -> int:
        return self.options.binding + _BUFFERS.index(buffer)

    def other_entry_points(self) -> Files:
        """Return the include that learns from one sample, and an entry point for each dispatch."""
        learn = self.include.continued()
        self._declare(learn, "fit", "control", "losses", "table_sums")
        if "tape" in self._sizes:
            learn.declare(Resource("tape", Kind.OUTPUT_QUADS, self._binding("tape")))
        self._add_learning(learn, "training/vectors" if self.options.per_thread else "training/blocks")
        files: Files = {"learn": (f"{self.stem}_learn.{learn.target.include_suffix}", f"{learn.code}\n")}
        for name, (_, buffers) in self._dispatches.items():
            if name in ("fit", "backpropagate") and self._tape.fuses:
                text = self._fused(name)
            elif name in ("fit", "backpropagate"):
                entry = learn.continued(call=name)
                self._declare(entry, name, "inputs", "targets")
                entry.add("training/samples")
                text = f"{self.program(learn)}\n{entry.code}\n"
            else:
                entry = Shader(self.options, self.values, {})
                entry.begin(None, "preludes/language")
                self._declare(entry, name, *buffers)
                entry.add(*self._fragments(name))
                text = "\n".join([*entry.target.directives(), entry.code, ""])
            files[name] = self.entry_name(name), text
        return files

    def _add_learning(self, shader: Shader, keeper: str) -> None:
        """Add both passes of one sample. The fragment `keeper` takes each layer's inputs and gradients."""
        if self._places.layers:
            shader.add(*(() if self.options.gradient else words.backward_fragments(self.values["method"])), keeper)
        shader.add("training/control", "training/tables", "training/learn")

    def _fused(self, dispatch: str) -> str:
        entry = self.include.continued(call=dispatch, fused=FUSED_THREADS)
        self._declare(entry, dispatch, "inputs", "targets", "control", "losses", "table_sums", "sums")
        self._add_learning(entry, "training/fused")
        entry.add("training/samples")
        version, rest = self.program(entry).split("\n", 1)
        return "\n".join([version, *MATRIX_EXTENSIONS, rest])

    def _fragments(self, dispatch: str) -> tuple[str, ...]:
        if dispatch == "update":
            return "training/control", "training/quads", "training/update"
        if dispatch != "multiply":
            return "training/control", f"training/{dispatch}"
        if self.options.per_thread:
            return "training/control", "training/rows", "training/vector_product", "training/multiply"
        return "training/rows", "training/quads", "training/block_product", "training/multiply"

    def data(self) -> Files:
        """Return the first content of each buffer that does not start as zeros."""
        spec, state = self._model.spec, self._progress.state

        def packed(flat: Any) -> bytes:
            return pack(spec, flat.astype("<f4"), self._places).ljust(self._sizes["parameters"], b"\0")

        contents = {"control": self._control, "parameters": packed(self._model.parameters)}
        if self._progress.steps:
            contents["moments"] = packed(state["first"]) + packed(state["second"])
        return super().data() | {name: (f"{self.stem}_{name}.bin", each) for name, each in contents.items()}

    def describe(self) -> dict[str, Any]:
        """Return the manifest of the buffers and dispatches, under the key `training`."""
        files, rates = self.data(), [len(CONTROL) + word for word in RATE_WORDS]
        read_only = Kind.BUFFER, Kind.INPUTS, Kind.INPUT_WORDS, Kind.INPUT_QUADS
        buffers = {
            name: {"binding": self._binding(name), "bytes": size, "file": files[name][0] if name in files else None}
            for name, size in self._sizes.items()
        }
        dispatches = {
            name: {
                "file": self.entry_name(name),
                "groups": [*each.groups, 1],
                "reads": [buffer for buffer, kind in each.buffers.items() if kind in read_only],
                "writes": [buffer for buffer, kind in each.buffers.items() if kind not in read_only],
            }
            for name, each in self._dispatches.items()
        }
        manifest = {
            "batch": self._batch,
            "buffers": buffers,
            "dispatches": dispatches,
            "step": [name for name in dispatches if name != "backpropagate"],
            "control": {name: CONTROL.index(name) for name in CONTROL[:3]}
            | {"learning_rate": rates[1], "grid_learning_rate": rates[2]},
            "precision": self._precision,
            "model": to_json(self._model.spec),
            "recipe": to_json(self._progress.recipe),
        }
        return super().describe() | {"training": manifest}


def _refuse_what_shaders_cannot_train(model: Checkpoint, recipe: Recipe) -> None:
    spec = model.spec
    if not spec.parameters:
        raise InputError("This model has no network and no grid, so there is nothing to train. Leave train out.")
    if spec.quantised:
        raise InputError("This model has quantised latents, which no shader target trains. Use shadenet compress.")
    if isinstance(recipe.optimizer, Muon):
        raise InputError("No shader target has Muon. Choose the optimizer sgd, adam or lion.")
    if recipe.ema is not None:
        raise InputError("No shader target keeps a moving average. Choose an optimizer, or use a Trainer without ema.")
    recipe.check(spec)
