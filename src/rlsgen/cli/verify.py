from collections.abc import Callable
from typing import TYPE_CHECKING

from rlsgen.cli.checks import target_command
from rlsgen.hil.connection import Connection
from rlsgen.verdict import Progress, Verdict

if TYPE_CHECKING:
    from rlsgen.workflows.inputs import Inputs


@target_command
def command(
    inputs: "Inputs", connection: Connection, bar: Callable[[str], Progress], expect: list[str], jobs: int
) -> list[Verdict]:
    """Check the C against its reference, against least squares and on the target, and the model for bias."""
    from rlsgen.analysis.derived import parse_expected
    from rlsgen.workflows.verify import verify

    return verify(inputs, connection, bar, parse_expected(expect), jobs)
