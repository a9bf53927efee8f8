"""The reference of fixed32, in Python's integers, which have no limit of size and so cannot hide an overflow."""
