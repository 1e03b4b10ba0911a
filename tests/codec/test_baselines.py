"""The quality of each codec, which must not drop. When a change raises one, raise its baseline too."""

import pytest

import shadenet as sn
from shadenet.backends import open_device
from shadenet.codec.compress import encode
from shadenet.codec.decoder import Decoder
from shadenet.codec.settings import Request
from shadenet.material.procedural import bricks
from shadenet.quality.metrics import measure
from tests.support.materials import shared

DROP_DB = 0.15
"""Another CPU rounds differently, which moves a result by about 0.03 dB, or more in a download, whose
baseline is therefore the lowest that was seen."""
BASELINES = [
    # The material, the request, the most bytes, and the dB of levels 0 and 1.
    ("bricks", Request(steps=1000), 57_856, (45.64, 45.33)),
    ("bricks", Request(steps=1000, bpp=3), 23_808, (38.52, 40.99)),
    ("ground037", Request(steps=1000), 57_600, (28.27, 32.98)),
    ("bricks", Request(steps=1000, codec="realtime"), 110_848, (37.32, 35.95)),
    ("ground037", Request(steps=1000, codec="realtime"), 110_592, (26.97, 29.47)),
    ("bricks", Request(steps=1000, codec="download", bpp=2), 16_384, (39.0, 41.4)),
]


def material_of(name):
    """256² of the procedural bricks, or a corner of a real material. Both have eight channels."""
    if name == "bricks":
        return bricks(256)
    whole = sn.Material.load(shared(f"materials/{name}"))
    return sn.Material({name: image[:256, :256] for name, image in whole.maps.items()})


@pytest.mark.parametrize(("name", "request_", "size", "decibels"), BASELINES)
def test_quality_has_not_dropped(name, request_, size, decibels):
    material, device = material_of(name), open_device("cpu")
    file = encode(material, request_, device).file
    top, second = (each.psnr for each in measure(material, Decoder(file, device), 2))
    assert len(file.data) <= size
    assert decibels[0] - DROP_DB < top < decibels[0] + 1 and decibels[1] - DROP_DB < second
