"""The list of commands, and how a failure reaches the user.

Every command's module is imported at each start. So each imports little at its top, and reaches
the library through `ck`, whose names are imported when they are first used.
"""

import io
import os
import signal
import sys
import warnings
from collections.abc import Sequence

import typer

from cmw_keras.cli import benchmarks, demo, facts, output, prepare, queries, search, texts, train
from cmw_keras.errors import DivergedError, InputError, MissingExtraError, UnknownWordError

INTERRUPTED = 130
COMMANDS = (
    demo.demo,
    prepare.prepare,
    train.train,
    benchmarks.evaluate,
    benchmarks.compare,
    queries.neighbors,
    texts.embed,
    search.index,
    search.search,
    texts.classify,
    queries.segment,
    queries.generate,
    queries.export,
    facts.info,
    facts.presets,
)

app = typer.Typer(
    help="Train, query and score word embeddings. Start with: cmw-keras demo",
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for command in COMMANDS:
    app.command()(command)


def main() -> int:
    set_up_process()
    return run(sys.argv[1:])


def set_up_process() -> None:
    # A job scheduler's SIGTERM then cleans up unfinished files, as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # Otherwise each step maps its buffers anew. It is for the whole process, so only set here.
    os.environ.setdefault("TF_CPU_ALLOCATOR_USE_BFC", "true")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def run(arguments: Sequence[str]) -> int:
    """Runs one command and returns its exit status. Only a fault of ours gives a traceback."""
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: output.note(f"Warning: {message}")
            status = app(arguments or ["--help"], prog_name="cmw-keras", standalone_mode=False)
    except typer.TyperException as error:
        output.note(f"Error: {error.format_message()} (See --help.)")
        return error.exit_code
    except (InputError, UnknownWordError, MissingExtraError, DivergedError, OSError) as error:
        output.note(f"Error: {error}")
        return 1
    except MemoryError:
        output.note("Error: Out of memory. Try a higher min_count or a lower dimension.")
        return 1
    if status == INTERRUPTED:  # What Typer makes of KeyboardInterrupt.
        output.note("Interrupted. No file was left half written.")
    return status or 0
