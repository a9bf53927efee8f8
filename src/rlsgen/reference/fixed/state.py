"""The integer state as named views."""

from types import SimpleNamespace

from rlsgen.calls import Array


class Words(SimpleNamespace):
    """Each field of the C struct, giving Python's integers. Writing one that does not fit raises ValueError."""

    def __init__(self, record: Array) -> None:
        super().__init__(**{name: record[name].reshape(-1).data for name in record.dtype.names or ()})


def count(counter: memoryview) -> None:
    counter[0] = min(counter[0] + 1, 2**32 - 1)


def wide(words: memoryview) -> int:
    return words[0] + (words[1] << 32)


def set_wide(words: memoryview, value: int) -> None:
    words[1], words[0] = divmod(value, 2**32)
