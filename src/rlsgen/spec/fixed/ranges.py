"""Ranges to suggest for what a log has shown."""

import math

HEADROOM = 2.0


def rounded_up(size: float) -> float:
    """To two digits."""
    unit = 10.0 ** (math.floor(math.log10(size)) - 1)
    return float(f"{math.ceil(size / unit - 1e-9) * unit:.2g}")


def with_headroom(largest: float, headroom: float = HEADROOM) -> list[float]:
    """A format depends only on the largest size, so the other sign is free."""
    size = rounded_up(headroom * largest or 1.0)
    return [-size, size]
