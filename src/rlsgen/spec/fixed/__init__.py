"""fixed32: the format of every integer, worked out from the spec's ranges. docs/fixed-point.md has the method."""
