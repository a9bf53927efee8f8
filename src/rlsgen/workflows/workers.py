"""Where the parallel work of a command runs."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module

from rlsgen.errors import BadInput, TargetUnreachable


@contextmanager
def on_cluster(address: str | None) -> Iterator[None]:
    """Send joblib's work to a Dask scheduler, if there is an address."""
    if not address:
        yield
        return
    from joblib import parallel_config

    try:
        client = import_module("distributed").Client(address, timeout=10)
    except ImportError:
        raise BadInput("a cluster needs Dask; install it with pip install distributed") from None
    except ValueError as error:
        raise BadInput(f"{address} is not a scheduler's address, such as tcp://HOST:8786 ({error})") from None
    except OSError:
        raise TargetUnreachable(f"no Dask scheduler answers at {address}; start one with dask scheduler") from None
    with client, parallel_config(backend="dask"):
        yield
