"""Formatting a number of bytes for messages."""

_UNITS = ((1e12, "TB"), (1e9, "GB"), (1e6, "MB"), (1e3, "kB"))  # Bytes in each unit.


def format_bytes(count: int) -> str:
    """The size to three digits, such as "1.25 GB". What would round to 1000 takes the next unit."""
    scale, unit = next((each for each in _UNITS if count >= 0.9995 * each[0]), _UNITS[-1])
    return f"{count / scale:.3g} {unit}"
