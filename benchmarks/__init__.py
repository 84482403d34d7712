"""The measurements behind the manual's tables. `python -m benchmarks` lists them.

A benchmark is any module or package here that has a docstring and these functions:

    def add_arguments(parser: argparse.ArgumentParser) -> None: ...  # optional
    def run(arguments: argparse.Namespace) -> Iterator[Table]: ...
"""

from benchmarks.table import Table

__all__ = ["Table"]
