"""A small GIF encoder. Blender has none, and a demo does not earn a wheel in every download."""

import struct

import numpy as np

from ...core.arrays import Array

_UNCHANGED = 255  # The transparent colour, through which the last frame shows.
_CLEAR, _END = 256, 257
_MAX_CODES = 4096


def encode(frames: Array, frames_a_second: float) -> bytes:
    """frames: (count, height, width, 3) bytes. The animation repeats for ever."""
    _, height, width, _ = frames.shape
    palette, indexed = _quantise(frames)
    parts = [
        b"GIF89a" + struct.pack("<HHBBB", width, height, 0xF7, 0, 0) + palette.tobytes(),
        b"\x21\xff\x0bNETSCAPE2.0\x03\x01\x00\x00\x00",
    ]
    # Delays are whole hundredths, so the clock is rounded instead of each one.
    delays = np.diff(np.round(np.arange(len(frames) + 1) * 100.0 / frames_a_second)).astype(int)
    for number, (pixels, delay) in enumerate(zip(indexed, delays, strict=True)):
        changes = np.where(pixels == indexed[number - 1], _UNCHANGED, pixels) if number else pixels
        parts.append(struct.pack("<4BHBB", 0x21, 0xF9, 4, 0b101, delay, _UNCHANGED, 0))
        parts.append(struct.pack("<B4HBB", 0x2C, 0, 0, width, height, 0, 8))
        data = _compress(changes.astype(np.uint8).tobytes())
        blocks = (data[start : start + 255] for start in range(0, len(data), 255))
        parts += [bytes([len(block)]) + block for block in blocks] + [b"\x00"]
    return b"".join(parts) + b"\x3b"


def _quantise(frames: Array) -> tuple[Array, Array]:
    """A (256, 3) palette from repeated halving, and each pixel's index in it."""
    red, green, blue = np.moveaxis(frames >> 2, -1, 0).astype(np.int32)
    cells = (red << 12) | (green << 6) | blue
    counts = np.bincount(cells.ravel())
    used = np.flatnonzero(counts)
    colours = np.stack([used >> 12, (used >> 6) & 63, used & 63], axis=1) * (255.0 / 63.0)

    def spread(box: Array) -> float:
        return float(np.ptp(colours[box], axis=0).max() * counts[used[box]].sum() ** 0.25)

    boxes = [np.arange(len(used))]
    spreads = [spread(boxes[0])]
    while len(boxes) < _UNCHANGED and max(spreads) > 0.0:
        widest = int(np.argmax(spreads))
        box, _ = boxes.pop(widest), spreads.pop(widest)
        along = colours[box, np.ptp(colours[box], axis=0).argmax()]
        for half in (box[along <= along.mean()], box[along > along.mean()]):
            boxes.append(half)
            spreads.append(spread(half))

    palette, index_of = np.zeros((256, 3), np.uint8), np.zeros(len(counts), np.uint8)
    for index, box in enumerate(boxes):
        palette[index] = np.round(np.average(colours[box], axis=0, weights=counts[used[box]]))
        index_of[used[box]] = index
    return palette, index_of[cells]


def _compress(pixels: bytes) -> bytes:
    """LZW, with codes that grow from 9 to 12 bits."""
    codes, widths = [_CLEAR], [9]
    table: dict[int, int] = {}

    def emit(code: int) -> None:
        codes.append(code)
        widths.append((_END + len(table)).bit_length())

    run = pixels[0]
    for pixel in pixels[1:]:
        if (longer := table.get(run << 8 | pixel)) is not None:
            run = longer
            continue
        emit(run)
        table[run << 8 | pixel] = _END + 1 + len(table)
        if _END + 1 + len(table) == _MAX_CODES:
            emit(_CLEAR)
            table.clear()
        run = pixel
    emit(run)
    table[-1] = 0  # The decoder counts an entry for the last code too.
    emit(_END)

    bits = (np.array(codes)[:, None] >> np.arange(12)) & 1
    return np.packbits(bits[np.arange(12) < np.array(widths)[:, None]], bitorder="little").tobytes()
