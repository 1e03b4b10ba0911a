"""Download files: a compact file, entropy-coded. `docs/reference/download-format.md` specifies them.

`directory.py` and `tiles.py` are the decoder, which is written once for every language. `deflating.py` is the encoder.
"""

from shadenet.formats.ntex.download.deflating import deflate
from shadenet.formats.ntex.download.inflating import Inflation, inflate
from shadenet.formats.ntex.download.weights import round_weights

__all__ = ["Inflation", "deflate", "inflate", "round_weights"]
