"""The export of a download material: that of the compact file within it, and the code that inflates it."""

from typing import Any

from shadenet.exports import inflating
from shadenet.exports.mips import jobs, mips_shader
from shadenet.exports.options import Options
from shadenet.exports.sources.compact import CompactSource
from shadenet.exports.sources.source import Files
from shadenet.exports.vectors import Vectors
from shadenet.formats.ntex import File


class DownloadSource(CompactSource):
    """The C++ header opens the download itself. A shader's data is inflated, and kernels can make it on the GPU."""

    def __init__(self, file: File, options: Options) -> None:
        super().__init__(file, options)
        self._has_kernels = options.language != "cpp" and options.storage == "buffer" and not options.wrapped
        if options.language == "cpp":
            self.values |= inflating.cpp_values()

    def make_vectors(self) -> Vectors:
        """Return texels with their right values. C++ makes its own mips, which round otherwise, so it gets none."""
        vectors = super().make_vectors()
        if self.options.language != "cpp" or not self.file.makes_mips:
            return vectors
        top = vectors.inputs[:, 2] == 0
        return vectors._replace(inputs=vectors.inputs[top], expected=vectors.expected[top])

    def data(self) -> Files:
        """Return what the include reads, and the download if the export has kernels for it."""
        if self.options.language == "cpp":
            return {"data": (f"{self.stem}_data.bin", self.file.data)}
        download: Files = {"download": (f"{self.stem}_download.bin", self.file.data)}
        return super().data() | (download if self._has_kernels else {})

    def other_entry_points(self) -> Files:
        """Return the entry points of a compact material, and the kernels that inflate a file and make its mips."""
        files = super().other_entry_points()
        if self._has_kernels:
            for kernel, text in inflating.kernels(self.options.language).items():
                files[f"inflate_{kernel}"] = self.entry_name(f"inflate_{kernel}"), text
            mips = mips_shader(self.include, self.next_binding, self.values["threads"])
            files["mips"] = self.entry_name("mips"), self.program(mips)
        return files

    def describe(self) -> dict[str, Any]:
        """Return the keys of a compact material, and the buffers and dispatches that inflate this file."""
        fields = super().describe() | {"codec": "download"}
        if self._has_kernels:
            buffers, dispatches = inflating.schedule(self.file.data)
            inflate = {
                "buffers": buffers,
                "dispatches": [each._asdict() for each in dispatches],
                "record_bytes": self.contents.stride,
                "mips": [each._asdict() for each in jobs(self.file, self.values["threads"])],
            }
            return fields | {"inflate": inflate}
        return fields
