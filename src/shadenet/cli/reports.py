"""The commands `info` and `compare`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from shadenet.cli.findings import MAP_HEADINGS, map_fields, map_row, memory_text, quality_fields, quality_lines
from shadenet.cli.options import DeviceName, Force, Json, MaskName, NtexFile, Sources, open_named
from shadenet.cli.output import decibels, note, report, table
from shadenet.errors import size_text
from shadenet.outputs import Outputs

if TYPE_CHECKING:
    from shadenet.formats.ntex import File
    from shadenet.formats.ntex.contents import Contents
    from shadenet.quality.metrics import Quality


def info(file: NtexFile, as_json: Json = False) -> None:
    """Check an .ntex file, and show what it holds."""
    from shadenet.codec.texture import read_file

    loaded = read_file(file)
    contents, fields = loaded.contents, {"file": str(file), **_info_fields(loaded)}
    rows = [
        (*map_row(each, contents.size), ", ".join(_range(channel.low, channel.high) for channel in each.channels))
        for each in contents.maps
    ]
    report(as_json, fields, [*table(_info_rows(fields)), "", *table([(*MAP_HEADINGS, "Stored values"), *rows])])


def _info_fields(file: "File") -> dict[str, Any]:
    from shadenet.codec.codecs import codec_of
    from shadenet.formats.ntex.schema import SectionKind
    from shadenet.material.bcn import bcn_bytes

    contents, size, decoder = file.contents, len(file.data), None
    parts = {kind.name.lower(): contents.section_bytes(kind) for kind in SectionKind}
    parts["latents"] += parts.pop("texture")
    parts["header"] = len(file.inflated) - sum(parts.values())
    if contents.network:
        widths = [contents.model.features, *contents.network.widths, contents.model.outputs]
        decoder = {"layout": contents.layout, "widths": widths, "multiply_adds": contents.model.multiply_adds}
        decoder["weight_bits"] = 8 if contents.int8 else 16
    return {
        "codec": file.codec,
        "version": file.version,
        "width": contents.size[0],
        "height": contents.size[1],
        "mips": contents.levels,
        "raw_mips": contents.levels - contents.decoded_levels,
        "makes_mips": file.makes_mips,
        "wrap": contents.wrap,
        "engine": contents.engine,
        "max_size": contents.max_size,
        "bpp": 8 * size / contents.texels,
        "bytes": size,
        "inflated_bytes": len(file.inflated),
        "video_memory": codec_of(file).video_memory(contents),
        "bcn_bytes": bcn_bytes(contents),
        "parts": parts,
        "decoder": decoder,
        "exact": [contents.maps[each.map].name for each in contents.exact],
        "maps": map_fields(contents.maps, contents.size),
    }


def _info_rows(fields: dict[str, Any]) -> list[tuple[str, str]]:
    edges = " and ".join("wrapped" if wraps else "clamped" for wraps in dict.fromkeys(fields["wrap"]))
    smaller = f"{fields['mips'] - 1} made on load" if fields["makes_mips"] else f"{fields['raw_mips']} raw"
    rows = [
        ("Codec", f"{fields['codec']}, in format version {fields['version']}"),
        ("Size", f"{fields['width']}×{fields['height']}, {edges}"),
        ("Mips", f"{fields['mips']}, of which {smaller}"),
        ("File", f"{fields['bytes']:,} bytes, {fields['bpp']:.2f} bpp"),
        ("Video memory", memory_text(fields)),
        (
            "Parts" if fields["inflated_bytes"] == fields["bytes"] else "Inflates to",
            ", ".join(f"{name} {size_text(size)}" for name, size in fields["parts"].items() if size),
        ),
    ]
    if decoder := fields["decoder"]:
        widths = "-".join(map(str, decoder["widths"]))
        bits = ", 8-bit weights" if decoder["weight_bits"] == 8 else ""
        rows.append(("Latents", decoder["layout"]))
        rows.append(("Decoder", f"{widths}, {decoder['multiply_adds']:,} multiply-adds a texel{bits}"))
    if fields["exact"]:
        rows.append(("Exact", ", ".join(fields["exact"])))
    if fields["engine"]:
        rows.append(("Packed for", fields["engine"]))
    if fields["max_size"]:
        rows.append(("Shrunk to", f"at most {fields['max_size']} on a side"))
    return rows


def _range(low: float, high: float) -> str:
    return f"constant {low:.3g}" if low == high else f"{low:.3g} to {high:.3g}"


def compare(
    sources: Sources,
    file: NtexFile,
    html: Annotated[
        Path | None, Option(metavar="REPORT", help="Write a page of pictures, with FLIP, angles and BCn's errors.")
    ] = None,
    mask: MaskName = None,
    engine: Annotated[
        str | None, Option(metavar="NAME", help="The engine that the file was built for, if it does not record that.")
    ] = None,
    device: DeviceName = "auto",
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Measure an .ntex file's error, for each map and mip."""
    from shadenet.codec.decoder import Decoder
    from shadenet.codec.packing import as_packed
    from shadenet.codec.texture import bits_per_texel, read_file
    from shadenet.material.material import Material
    from shadenet.quality.metrics import by_level, measure

    loaded, opened = read_file(file), open_named(device)
    contents, bpp = loaded.contents, bits_per_texel(loaded)
    material = Material.load(*sources, mask=mask)
    outputs = Outputs("compare", force, [file, *sources, *material.files])
    if html:
        outputs.check(html)
    material = as_packed(material, contents, engine)
    for notice in material.notices:
        note(notice)
    decoder = Decoder(loaded, opened)
    qualities = measure(material, decoder, contents.levels)
    fields: dict[str, Any] = {
        "file": str(file),
        **quality_fields(qualities[0], contents),
        "bpp": bpp,
        "bytes": len(loaded.data),
        "mips": [_level_fields(contents, *each) for each in enumerate(by_level(contents, qualities))],
        "device": opened.name,
    }
    lines = [
        f"{file}: {bpp:.2f} bpp, {decibels(fields['psnr'])}, decoded on {opened.name}",
        *_level_lines(fields),
        *quality_lines(fields),
    ]
    if html:
        from shadenet.quality.perception import has_flip
        from shadenet.quality.report.page import page, study_fields
        from shadenet.quality.report.study import study

        note("Encoding BCn and measuring for the report.")
        if not has_flip():
            note("FLIP is left out. To have it, run `pip install flip-evaluator`, which needs a C++ compiler here.")
        mips = study(material, decoder, qualities)
        fields |= {**study_fields(contents, mips), "html": str(html)}
        with outputs:
            outputs.write(html, page(file.name, fields, [*material.notices, *quality_lines(fields)], mips))
        blocks = fields["bcn"]
        lines += [f"As BCn: {blocks['bpp']:.2f} bpp, {decibels(blocks['psnr'])}. The report is {html}."]
    report(as_json, fields, lines)


def _level_fields(contents: "Contents", level: int, quality: "Quality") -> dict[str, Any]:
    (width, height), worst = contents.level_size(level), quality.worst and quality.worst._asdict()
    return {"width": width, "height": height, "psnr": quality.psnr, "maps": quality.maps, "worst": worst}


def _level_lines(fields: dict[str, Any]) -> list[str]:
    """Return a key to the maps, and a table with a row for each level and a column for each map."""
    numbers = {name: f"[{number}]" for number, name in enumerate(fields["maps"], 1)}
    rows = [
        (level, f"{each['width']}×{each['height']}", *map(decibels, (each["psnr"], *each["maps"].values())))
        for level, each in enumerate(fields["mips"])
    ]
    key = table(("", number, name) for name, number in numbers.items())
    return [*key, "", *table([("Mip", "Size", "All", *numbers.values()), *rows])]
