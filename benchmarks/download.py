"""The download codec's rate control and mips, as Markdown tables: python benchmarks/download.py landing mips."""

import math

from codec import heading, main, row

from shadenet.backends import open_device
from shadenet.codec.compress import encode
from shadenet.codec.decoder import Decoder
from shadenet.codec.settings import Request
from shadenet.codec.texture import bits_per_texel
from shadenet.material.material import Material
from shadenet.material.mips import mip_chain
from shadenet.quality.metrics import measure

BPP, LEVELS = 1.5, 5


def download(options, material, **asked):
    request = Request(codec="download", effort=options.effort, steps=options.steps, **asked)
    return encode(material, request, open_device(options.device))


def landing(options):
    """How near a file with mips comes to --bpp, and then to the whole number of dB just under what that gave."""
    heading("Material", "Asked for", "bpp", "PSNR", "Steps")
    for name in options.sets:
        material = Material.load(options.materials / name)
        sized = download(options, material, bpp=BPP)
        floor = math.floor(sized.quality.psnr)
        for asked, result in (f"--bpp {BPP}", sized), (f"--psnr {floor}", download(options, material, psnr=floor)):
            row(name, asked, f"{bits_per_texel(result.file):.3f}", result.quality.psnr, result.steps)


def mips(options):
    """The default file, whose reader makes its mips, against one that must code them because they are authored."""
    heading("Material", "Mips", "bpp", *(f"Level {level}, dB" for level in range(LEVELS)))
    for name in options.sets:
        material = Material.load(options.materials / name)
        parts = {
            key: part._replace(levels=list(mip_chain(part.map, part.levels, 2))) for key, part in material.parts.items()
        }
        for source in material, material.with_parts(parts):
            file = download(options, source).file
            levels = measure(material, Decoder(file, options.device), LEVELS)
            kind = "made on load" if file.makes_mips else "coded"
            row(name, kind, bits_per_texel(file), *(each.psnr for each in levels))


if __name__ == "__main__":
    main(__doc__, landing, mips)
