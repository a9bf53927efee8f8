"""Measure the tables of docs/performance.md and the README, and write them: python -m benchmarks [SECTION ...]"""

import argparse
import sys
from pathlib import Path

from threadpoolctl import threadpool_limits

from benchmarks.speed import host, integer, models, target
from benchmarks.speed.table import write_section
from rlsgen import RlsgenError

PAGE, README = Path(__file__).parents[1] / "docs" / "performance.md", Path(__file__).parents[1] / "README.md"
SECTIONS = {
    "compilers": target.compilers,
    "peers": target.peers,
    "sizes": target.sizes,
    "features": target.features,
    "models": models.models,
    "spectral": target.spectral,
    "integer": integer.without_fpu,
    "memory": target.memory,
    "headline": target.headline,
    "library": host.library,
    "commands": host.commands,
}


def page_of(section: str) -> Path:
    return README if section == "headline" else PAGE


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"by default all: {', '.join(SECTIONS)}")
    parser.add_argument("--jobs", type=int, default=-1, help="processes; by default one per core")
    parser.add_argument("--print-only", action="store_true", help="leave the page alone")
    options = parser.parse_args()
    for name in set(options.sections) - set(SECTIONS):
        parser.error(f"there is no section {name!r}; choose from {', '.join(SECTIONS)}")
    for name in options.sections or SECTIONS:
        with threadpool_limits(1):  # Idle BLAS threads spin, which would count as CPU time.
            text = SECTIONS[name]().markdown(options.jobs)
        print(f"{name}\n{text}", flush=True)
        if not options.print_only:
            write_section(page_of(name), name, text)


if __name__ == "__main__":
    try:
        main()
    except RlsgenError as error:
        sys.exit(str(error))
