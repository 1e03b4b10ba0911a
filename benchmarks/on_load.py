"""Decoding on load, from an uploaded file to GPU textures: python benchmarks/on_load.py FILE.ntex --tile 16x16x16

It prints the time of the exported GLSL on the first Vulkan device. With `--sources FOLDER` it adds each texture's
PSNR against its source, beside that of the texture which `decompress` writes.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import shadenet as sn
from shadenet.codec.decoder import Decoder
from shadenet.codec.texture import read_file
from shadenet.material import bcn
from shadenet.material.texture_reader import decoded
from shadenet.material.transfer import fractions
from tests.support.exporting.checks import Export
from tests.support.exporting.inflating import VulkanHost, make_mips
from tests.support.exporting.transcoding import Transcode
from tests.support.exporting.vulkan_session import Session

REPEATS = 5
RECTANGLE = 4096, 256


def print_quality(file: Path, sources: Path, blocks: str, levels: list[list[bytes]]) -> None:
    """Compare mip 0 of each texture with its source. A normal's x and y are those of the unit vector."""
    decoder, material = Decoder(read_file(file), "auto"), sn.Material.load(sources)
    maps = decoder.contents.maps
    images = decoder.maps(0, [each.sample for each in maps])
    textures = [(each, image, one) for each, image in zip(maps, images) for one in bcn.for_shipping(each, blocks)]
    for (each, image, texture), (on_load, *_) in zip(textures, levels):
        wanted = fractions(bcn.encoder_input(each, texture, material.maps[each.name]))[..., : len(texture.components)]
        decibels = []
        for data in on_load, bcn.encode(each, texture, image):
            found = fractions(decoded(texture.format, wanted.shape[1::-1], data))[..., : len(texture.components)]
            decibels.append(-10 * np.log10(np.mean((found - wanted) ** 2, dtype=np.float64)))
        print(f"  {each.name}, {texture.format}: {decibels[0]:.2f} dB on load, {decibels[1]:.2f} dB offline")


def inflating_time(gpu: Session, made: Export, expected: bytes) -> tuple[float, float]:
    """Return the milliseconds that a download file takes to inflate and to make its mips, and zeros for any other."""
    if "inflate" not in made.description:
        return 0, 0
    sizes, dispatches = (made.description["inflate"][key] for key in ("buffers", "dispatches"))
    host = VulkanHost(gpu, {name: made.path(f"inflate_{name}") for name in ("prepare", "tiles")}, sizes)
    runs = [
        host.inflate(made.path("download").read_bytes(), [each.values() for each in dispatches]) for _ in range(REPEATS)
    ]
    assert all(fault == 0 and inflated == expected for fault, inflated, _ in runs)
    print(f"Inflating works in {(sum(sizes.values()) - sizes['download']) / 1e6:.0f} MB, its result included")
    making = [sum(make_mips(gpu, made, expected)[1]) for _ in range(REPEATS) if made.description["inflate"]["mips"]]
    return float(np.median([sum(times) for _, _, times in runs])), float(np.median(making or 0))


def main() -> None:
    """Time plain arithmetic, and matrix tiles if their shape is given."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--sources", type=Path)
    parser.add_argument("--tile", help="the shape of the device's cooperative matrices")
    parser.add_argument("--blocks", nargs="+", default=["bcn", "astc"])
    parser.add_argument("--engine")
    arguments = parser.parse_args()
    texture = sn.load(arguments.file, device="cpu")
    methods = {"plain": {}} | ({"tiles": {"tile": arguments.tile, "subgroup_size": 32}} if arguments.tile else {})
    with Session() as gpu:
        for blocks in arguments.blocks:
            for method, options in methods.items():
                with tempfile.TemporaryDirectory() as folder:
                    made = Export(texture, "glsl", Path(folder), blocks=blocks, engine=arguments.engine, **options)
                    transcode = Transcode(made, RECTANGLE)
                    levels, times = transcode.on_vulkan(gpu, REPEATS)
                    inflate, mips = inflating_time(gpu, made, read_file(arguments.file).inflated)
                stage, encode = np.median(times, 0)
                formats = ", ".join(each["format"] for each in transcode.textures)
                print(
                    f"{gpu.name}, {method}, to {formats}: inflate {inflate:.1f} + mips {mips:.1f} + "
                    f"stage {stage:.1f} + encode {encode:.1f} = {inflate + mips + stage + encode:.1f} ms, "
                    f"with {4 * transcode.staged_floats / 1e6:.0f} MB between the steps",
                    flush=True,
                )
            if arguments.sources:
                print_quality(arguments.file, arguments.sources, blocks, levels)


if __name__ == "__main__":
    main()
