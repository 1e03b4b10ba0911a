"""The time of one step of exported training shaders: python benchmarks/export_training.py freq64 hash2d

It runs on the first Vulkan device, with the tests' runtime. If SHADENET_TCNN names the library that
docs/internals/benchmarks.md describes, tiny-cuda-nn trains the same model on the same batch, without its JIT.
"""

import argparse
import contextlib
import statistics
import sys
import tempfile
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import shadenet as sn
from shadenet.backends import open_device
from shadenet.bench import tcnn
from shadenet.bench.timing import seconds_per_call
from shadenet.bench.workloads import workloads
from tests.support.exporting.training import Vulkan

STEPS = 2000
"""Half of them warm the device up. An idle GPU needs some tenths of a second to reach its full clock."""


def time_shaders(description, x, y, steps=STEPS):
    """Return the median milliseconds of each dispatch, with its barrier, and the first and the last loss."""
    with contextlib.closing(Vulkan(description)) as host:
        host.step(x, y)
        first, names = host.control("loss"), host.manifest["step"]
        for name in names * steps:
            host.run(name)
        # The first half warms the device up.
        times = np.reshape(host.gpu.submit(), (steps, -1))[steps // 2 :]
        assert host.control("skipped") == 0
        return dict(zip(names, map(statistics.median, times.T))), first, host.control("loss")


def time_peer(workload, model, x, y):
    """Return tiny-cuda-nn's milliseconds for a step, or None if it is not installed."""
    with contextlib.suppress(sn.DeviceError):
        for entrant in tcnn.entrants(open_device("cuda")):
            if entrant.variant == "no JIT":
                peer = entrant.make(workload, model.params)
                peer.load(x, y)
                return 1e3 * seconds_per_call(peer.train)
    return None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="+")
    parser.add_argument("--batch", type=int, default=262144)
    parser.add_argument("--targets", nargs="+", default=["glsl-cooperative-vector", "glsl"])
    arguments = parser.parse_args()
    print("| Case | Trained by | ms | Of each dispatch | First loss | Last loss |\n" + "|---" * 6 + "|")
    for workload in workloads(arguments.cases):
        model = sn.Model.from_config(workload.config, inputs=workload.inputs, outputs=workload.outputs, device="cpu")
        trainer, (x, y) = sn.Trainer.from_config(model, workload.config), workload.examples(arguments.batch, 0)
        for target in arguments.targets:
            with tempfile.TemporaryDirectory() as folder:
                sn.export(trainer, target, folder, train=True, batch=arguments.batch)
                times, first, last = time_shaders(Path(folder, "model.json"), x, y)
            parts = ", ".join(f"{name} {time:.3f}" for name, time in times.items())
            print(f"| {workload.name} | {target} | {sum(times.values()):.3f} | {parts} | {first:.3g} | {last:.3g} |")
        if peer := time_peer(workload, model, x, y):
            print(f"| {workload.name} | tiny-cuda-nn, no JIT | {peer:.3f} | | | |", flush=True)


if __name__ == "__main__":
    main()
