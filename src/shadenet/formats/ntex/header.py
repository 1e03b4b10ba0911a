"""The bytes of an .ntex file's header, as `docs/reference/format.md` specifies them."""

import json
import struct
import zlib
from collections.abc import Sequence
from typing import NamedTuple

from shadenet.errors import InputError
from shadenet.formats.ntex import schema
from shadenet.formats.ntex.bits import Bytes
from shadenet.formats.ntex.contents import Contents
from shadenet.formats.ntex.schema import ALIGNMENT, FIXED_WORDS, HEADER, MAGIC, TABLES, VERSION, VERSION_TABLES
from shadenet.formats.ntex.tables import Row, Tables, contents_of, fields_of, names_of, tables_of
from shadenet.spec.checks import integer, round_up

START_BYTES = 4 * (HEADER.index("features") + 1)
"""How much of a file `check_start` needs."""
_CHECKSUM = slice(4 * HEADER.index("checksum"), 4 * HEADER.index("checksum") + 4)
_ROWS = {
    table: struct.Struct("<" + "".join("f" if column in schema.FLOAT_COLUMNS else "I" for column in columns))
    for table, columns in TABLES.items()
}


class Header(NamedTuple):
    """A header that has been checked."""

    contents: Contents
    starts: tuple[int, ...]
    """The first byte of each section."""
    checksums: tuple[int, ...]

    def start_of(self, name: str) -> int:
        """Return the byte of the file at which an array starts."""
        section, word = self.contents.place(name)
        return self.starts[section] + 4 * word


def file_size(contents: Contents) -> int:
    """Return the length in bytes of a file with these contents."""
    return len(write_header(contents, [0] * len(contents.sections))) + 4 * sum(s.words for s in contents.sections)


def write_header(contents: Contents, checksums: Sequence[int], names: bytes | None = None) -> bytes:
    """Return the header of a file whose sections have these checksums. `names` takes the place of its usual JSON."""
    if names is None:
        names = json.dumps(names_of(contents), separators=(",", ":")).encode()
    sections: list[Row] = [
        {"kind": section.kind, "words": section.words, "checksum": checksum}
        for section, checksum in zip(contents.sections, checksums, strict=True)
    ]
    fields, tables = fields_of(contents), {"sections": sections, **tables_of(contents)}
    present, end = VERSION_TABLES[contents.version], FIXED_WORDS[contents.version]
    for table in present:
        fields |= {f"{table}_start": end, f"{table}_rows": len(tables[table])}
        end += len(tables[table]) * len(TABLES[table])
    fields |= {"names_start": end, "names_bytes": len(names)}
    end = fields["header_words"] = round_up(end + -(-len(names) // 4), ALIGNMENT)
    for row in sections:
        row["start"], end = end, end + row["words"]
    fields |= {"magic": int.from_bytes(MAGIC, "little"), "file_words": end}

    fixed = [fields.get(name, 0) for name in HEADER[: FIXED_WORDS[contents.version]]]
    rows = [_ROWS[table].pack(*(row[name] for name in TABLES[table])) for table in present for row in tables[table]]
    header = bytearray().join([struct.pack(f"<{len(fixed)}I", *fixed), *rows, names])
    header = header.ljust(4 * fields["header_words"], b"\0")
    header[_CHECKSUM] = _checksum(bytes(header))
    return bytes(header)


def reseal(data: Bytes, header: Header) -> None:
    """Bring the checksums up to date, in a file whose sections have changed."""
    sections = zip(header.starts, header.contents.sections)
    checksums = [zlib.crc32(data[start:][: 4 * section.words].data) for start, section in sections]
    start, length = (int(data.view("<u4")[HEADER.index(word)]) for word in ("names_start", "names_bytes"))
    written = write_header(header.contents, checksums, data[4 * start :][:length].tobytes())
    data.data[: len(written)] = written


def _checksum(header: bytes) -> bytes:
    return zlib.crc32(header[: _CHECKSUM.start] + bytes(4) + header[_CHECKSUM.stop :]).to_bytes(4, "little")


def _fields(data: bytes, count: int) -> Row:
    """Return the first `count` words by name. All others, and those past the end of the data, are zero."""
    known = data[: 4 * count]
    return {name: int.from_bytes(known[4 * word :][:4], "little") for word, name in enumerate(HEADER)}


def check_start(data: bytes, name: str) -> None:
    """Raise `InputError` unless these first `START_BYTES` bytes start an .ntex file that this shadenet can read."""
    if not data.startswith(MAGIC):
        raise InputError(f"{name} is not an .ntex file. Make one with `shadenet compress`.")
    fields = _fields(data, START_BYTES // 4)
    if (version := fields["version"]) > VERSION:
        raise InputError(
            f"{name} has format version {version}, and this shadenet reads up to {VERSION}. Upgrade shadenet."
        )
    if unknown := fields["features"] & ~(schema.KNOWN_FEATURES | schema.DOWNLOAD_FEATURES):
        raise InputError(f"{name} needs features that this shadenet lacks (bits {unknown:#x}). Upgrade shadenet.")


def has_feature(data: bytes, feature: int) -> bool:
    """Return whether a file has one of the schema's features. Its first `START_BYTES` bytes are enough."""
    return data.startswith(MAGIC) and bool(_fields(data, START_BYTES // 4)["features"] & feature)


def damaged(name: str, cause: str) -> InputError:
    """Return the error for a file that cannot be as it was written."""
    return InputError(f"{name} is damaged: {cause}. Copy or compress it again.")


def read_header(data: bytes, name: str) -> Header:
    """Check the header of a whole file, or raise `InputError` with `name` in its message.

    Only the few fields that decide the layout are read. The header that follows from them must be the one found.
    """
    check_start(data, name)
    if len(data) < 4 * FIXED_WORDS[1]:
        raise damaged(name, f"it is truncated to {len(data)} bytes")
    version = max(1, _fields(data, FIXED_WORDS[1])["version"])
    fields = _fields(data, FIXED_WORDS[version])
    total, words = fields["file_words"], fields["header_words"]
    if len(data) != 4 * total:
        state = "truncated" if len(data) < 4 * total else "too long"
        raise damaged(name, f"it is {state}, with {len(data):,} bytes where its header gives {4 * total:,}")
    header = data[: 4 * words]
    if not ALIGNMENT <= words <= min(total, schema.MAX_HEADER_WORDS) or header[_CHECKSUM] != _checksum(header):
        raise damaged(name, "its header does not match its checksum")
    _check_codes(fields, name)
    try:
        tables, names = _tables(header, fields), header[4 * fields["names_start"] :][: fields["names_bytes"]]
        contents = contents_of(fields, tables, json.loads(names))
        checksums = tuple(row["checksum"] for row in tables["sections"])
        consistent = write_header(contents, checksums, names) == header
    except InputError as error:
        raise InputError(f"{name} has an invalid header. {error}") from None
    except (struct.error, ValueError, LookupError, TypeError, RecursionError):
        consistent = False
    if not consistent:
        raise damaged(name, "the tables in its header contradict each other")
    return Header(contents, tuple(4 * row["start"] for row in tables["sections"]), checksums)


def _check_codes(fields: Row, name: str) -> None:
    """A later shadenet may add a codec or a type of weight within this version of the format."""
    known = {"codec": schema.CodecCode, "weight_type": schema.WeightType, "activation": schema.ActivationCode}
    for field, codes in known.items():
        if fields[field] > max(codes):
            what = f"{field.replace('_', ' ')} {fields[field]}"
            raise InputError(f"{name} needs {what}, which this shadenet lacks. Upgrade shadenet.")


def _tables(header: bytes, fields: Row) -> Tables:
    tables = {}
    for table, row in _ROWS.items():
        most = schema.MAX_PLANES if table == "planes" else schema.MAX_ROWS
        count = integer(f"The number of {table}", fields[f"{table}_rows"], 0, most)
        rows = row.iter_unpack(header[4 * fields[f"{table}_start"] :][: count * row.size])
        tables[table] = [dict(zip(TABLES[table], words)) for words in rows]
    return tables
