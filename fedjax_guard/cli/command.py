"""The frame of every command: help, flags, settings, and errors without tracebacks."""

import shlex
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from fedjax_guard.cli import flags
from fedjax_guard.errors import InputError, printable
from fedjax_guard.workflow.runtime import use_all_cores


def execute(
    program: str,
    usage: str,
    sections: Sequence[type],
    act: Callable[[dict[str, Any], str], None],
    arguments: Sequence[str] | None = None,
) -> int:
    """Runs `act` on the flags that are set, and gives the exit status.

    Args:
        program: The words that start the command.
        usage: The top of the help.
        sections: Dataclasses of options, which declare the flags.
        act: The command, given also its command line. It imports what it needs itself, so that
            help comes at once.
        arguments: By default, the process's.
    """
    arguments = sys.argv[1:] if arguments is None else arguments
    if {"-h", "--help"} & set(arguments):
        print(f"{usage.strip()}\n\n{flags.describe(sections)}")
        return 0
    try:
        given = flags.parse(arguments, sections)
        use_all_cores()
        sys.path.append(str(Path.cwd()))  # for a user's module:name
        act(given, f"{program} {shlex.join(arguments)}".strip())
    except InputError as error:
        print(f"error: {printable(str(error))}", file=sys.stderr)
        return 2
    except OSError as error:
        print(f"error: {printable(str(error))}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("Interrupted. The same command carries on from what was saved.", file=sys.stderr)
        return 130
    return 0
