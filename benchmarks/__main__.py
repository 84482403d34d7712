"""Runs a benchmark and saves its tables, or with `tables` writes the saved ones into the manual."""

import argparse
import ast
import importlib
import sys
from pathlib import Path

from benchmarks import provenance, published


def summaries() -> dict[str, str]:
    """Each benchmark's first line. The modules are parsed, since importing them all is slow."""
    folder, found = Path(__file__).parent, {}
    paths = {path.stem: path for path in folder.glob("[!_]*.py")}
    paths |= {path.parent.name: path for path in folder.glob("*/__init__.py")}
    for name, path in sorted(paths.items()):
        module = ast.parse(path.read_bytes())
        if any(gives_run(statement) for statement in module.body):
            found[name] = (ast.get_docstring(module) or "").partition("\n")[0]
    return found


def gives_run(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.ImportFrom):
        return any(alias.name == "run" for alias in statement.names)
    return isinstance(statement, ast.FunctionDef) and statement.name == "run"


def run(name: str, options: list[str]) -> None:
    module = importlib.import_module(f"benchmarks.{name}")
    parser = argparse.ArgumentParser(
        f"python -m benchmarks {name}",
        description=module.__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    if hasattr(module, "add_arguments"):
        module.add_arguments(parser)
    parser.add_argument("--no-save", action="store_true", help="only print, as for a trial")
    settings = vars(parser.parse_args(options))
    saving = not settings.pop("no_save")
    source = provenance.of_this_run([name, *options], settings)
    for table in module.run(argparse.Namespace(**settings)):
        print(f"\n{name}/{table.name}\n\n{table.markdown()}", flush=True)
        if saving:
            published.save(name, table, source)


def main(command: list[str]) -> None:
    benchmarks = summaries()
    parser = argparse.ArgumentParser(
        "python -m benchmarks",
        description=__doc__,
        epilog="\n".join(f"  {name:18}{summary}" for name, summary in benchmarks.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("name", metavar="NAME", choices=[*benchmarks, "tables"], help="see below")
    parser.add_argument("options", nargs=argparse.REMAINDER, help="NAME --help lists them")
    arguments = parser.parse_args(command or ["--help"])
    if arguments.name == "tables":
        published.update_pages()
    else:
        run(arguments.name, arguments.options)


if __name__ == "__main__":
    main(sys.argv[1:])
