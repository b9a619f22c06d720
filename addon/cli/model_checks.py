"""Detecting damaged or truncated OBJ, STL and PLY files, which Blender would misread silently."""

import codecs
import re
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from ...core.errors import BakeError

CUT_REMEDY = "Copy or export it again"
_NUMBER = rb"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_BAD_VERTEX = re.compile(rb"^[ \t]*v[ \t](?!(?:[ \t]*" + _NUMBER + rb"(?=\s|$)){3})", re.MULTILINE)
_DECIMAL_COMMA = re.compile(rb"^[ \t]*(?:v|vertex|[-+\d.]*\d)\b[^\n#]*\d,\d", re.MULTILINE)
_FACE = re.compile(rb"^[ \t]*f(?:[ \t]([^\n#]*)|$)", re.MULTILINE)
_LINE = re.compile(rb"^[ \t]*[lp][ \t]([^\n#]*)", re.MULTILINE)
# The sizes of a binary STL's header and of each triangle, in bytes.
_STL_HEADER, _STL_TRIANGLE = 84, 50
# The size of each of PLY's types, signed or unsigned.
_PLY_BYTES = {b"char": 1, b"short": 2, b"int": 4, b"float": 4, b"double": 8}
# If more of the vertices are in no face, the file is probably cut off. Scans have a few percent.
_MAX_UNUSED_FRACTION = 0.1


class TruncationSign(NamedTuple):
    """A sign that a file was cut off between two faces."""

    sign: str
    refuses: bool  # Whether it is an error, and not just a warning.
    needs_holes: bool = True  # It means nothing if the surface is closed.


def plain_text(path: Path) -> bytes:
    """Read a text file without its byte order mark, and with all line endings as LF."""
    data = path.read_bytes()
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or b"\0" in data[:2]:
        raise BakeError(str(path), "it is text in UTF-16", "Save it as UTF-8")
    return data.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n").replace(b"\r", b"\n")


def check_obj(path: Path, text: bytes) -> TruncationSign | None:
    """Raise an error if the text is certainly damaged, and return any weaker sign of truncation."""
    _check_decimal_points(path, text)
    text = text.replace(b"\\\n", b"  ")
    if bad := _BAD_VERTEX.search(text):
        raise _at_line(path, text, bad.start(), "is not a vertex with three numbers")
    faces = [match[1] or b"" for match in _FACE.finditer(text)]
    counts = [len(re.findall(rb"(?m)^[ \t]*%s[ \t]" % word, text)) for word in (b"v", b"vt", b"vn")]
    if not faces:
        cause = "it has vertices but no faces, as if cut off" if counts[0] else "it has no faces"
        raise BakeError(str(path), cause, CUT_REMEDY)
    last_line = text.rstrip().rpartition(b"\n")[2].split()
    if last_line[0] == b"f" and not _is_whole_face(last_line[1:]):
        raise BakeError(str(path), "it is cut off in the middle of a face", CUT_REMEDY)
    lines = [match[1] for match in _LINE.finditer(text)]
    corners = b" " + b" ".join(faces + lines)
    truncation = _truncation_sign(path, corners, counts, text.endswith(b"\n"))
    # This only warns, since the vertices may be an object without faces.
    if last_line[0] in {b"v", b"vt", b"vn"}:
        sign = "it ends with vertices that no face uses"
        return TruncationSign(sign, refuses=False, needs_holes=False)
    return truncation


def _is_whole_face(corners: list[bytes]) -> bool:
    forms = {re.sub(rb"-?\d+", b"1", corner) for corner in corners}
    return len(corners) >= 3 and len(forms) == 1 and forms <= {b"1", b"1/1", b"1//1", b"1/1/1"}


def _truncation_sign(
    path: Path, corners: bytes, counts: list[int], ends_line: bool
) -> TruncationSign | None:
    """Look for data that no face uses.

    corners: the text of all the faces and lines.
    counts: the numbers of vertices, texture coordinates and normals.
    """
    patterns = (rb"\s(-?\d+)", rb"\s-?\d+/(-?\d+)", rb"/-?\d*/(-?\d+)")
    vertices, *others = (
        np.array(re.findall(each, corners), bytes).astype(int) for each in patterns
    )
    if len(vertices) and vertices.max() > counts[0]:
        cause = f"a face names vertex {vertices.max():,}, and it has only {counts[0]:,}"
        raise BakeError(str(path), cause, CUT_REMEDY)
    unused = counts[0] - len(np.unique(vertices)) if (vertices > 0).all() else 0
    lasts = zip((vertices, *others), counts, strict=True)
    if unused > _MAX_UNUSED_FRACTION * counts[0] or any(
        len(used) and used.min() > 0 and used.max() < count for used, count in lasts
    ):
        return TruncationSign("no face uses the last of its vertices or normals", refuses=True)
    if unused or not ends_line:
        sign = f"no face uses {unused:,} of its vertices" if unused else "its last line has no end"
        return TruncationSign(sign, refuses=False)
    return None


def check_stl(path: Path) -> None:
    with path.open("rb") as file:
        head = file.read(4 * _STL_HEADER)
    count, size = int.from_bytes(head[80:_STL_HEADER], "little"), path.stat().st_size
    expected = _STL_HEADER + _STL_TRIANGLE * count
    if size == expected:
        return
    # A binary file may begin with "solid" too, but its count of triangles ends in a null.
    says_solid = re.match(rb"\W{0,4}s\0?o\0?l\0?i\0?d", head, re.IGNORECASE)
    if not says_solid or (b"\0" in head and b"s\0o\0" not in head):
        how = "cut off" if size < expected else "damaged"
        cause = f"it is {how}: its {count:,} triangles take {expected:,} bytes, and it has {size:,}"
        raise BakeError(str(path), cause, CUT_REMEDY)
    text = plain_text(path)
    _check_decimal_points(path, text)
    if not re.search(rb"(?i)^\s*endsolid\b[^\n]*\s*\Z", text[-1024:], re.MULTILINE):
        raise BakeError(str(path), 'it is cut off before its "endsolid"', CUT_REMEDY)


def check_ply(path: Path) -> None:
    header, *after = re.split(rb"end_header\r?\n", path.read_bytes(), maxsplit=1)
    if after and b"format binary" in header:
        is_whole = _fills_its_elements(header, after[0])
    else:
        _check_decimal_points(path, text := plain_text(path))
        rows = sum(map(int, re.findall(rb"element \w+ (\d+)", header)))
        lines = text.partition(b"end_header")[2].strip().split(b"\n")
        count, *corners = lines[-1].split() or [b""]
        is_whole = len(lines) >= rows and count.isdigit() and len(corners) >= int(count)
    if not is_whole:
        raise BakeError(str(path), "it is cut off, or has no faces", CUT_REMEDY)


def _fills_its_elements(header: bytes, body: bytes) -> bool:
    """Whether a binary PLY is as long as its header says. Rows that hold a list vary in length."""
    order: Literal["big", "little"] = "big" if b"big_endian" in header else "little"
    offset = 0
    for element in header.split(b"\nelement ")[1:]:
        rows = int((re.findall(rb"\A\w+ (\d+)", element) or [b"0"])[0])
        fields = re.findall(rb"\nproperty (?:list (\w+) )?(\w+)", element)
        sizes = [(_bytes_of(count), _bytes_of(item)) for count, item in fields]
        if not any(count for count, _ in sizes):
            offset += rows * sum(item for _, item in sizes)
            continue
        for _ in range(min(rows, len(body) + 1)):
            for count, item in sizes:
                items = int.from_bytes(body[offset : offset + count], order) if count else 1
                offset += count + items * item
    return offset <= len(body)


def _bytes_of(ply_type: bytes) -> int:
    if bits := re.search(rb"\d+", ply_type):
        return int(bits[0]) // 8
    return _PLY_BYTES.get(ply_type.removeprefix(b"u"), 0)


def _check_decimal_points(path: Path, text: bytes) -> None:
    if comma := _DECIMAL_COMMA.search(text):
        line = text.count(b"\n", 0, comma.start()) + 1
        cause = f"its numbers have decimal commas, as on line {line:,}"
        raise BakeError(str(path), cause, "Export it with decimal points")


def _at_line(path: Path, text: bytes, offset: int, fault: str) -> BakeError:
    if b"\n" not in text[offset:].rstrip():
        return BakeError(str(path), "it is cut off in the middle of a vertex", CUT_REMEDY)
    line = text.count(b"\n", 0, offset) + 1
    return BakeError(str(path), f"line {line:,} {fault}", "Mend that line, or export it again")
