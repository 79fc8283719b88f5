"""The frame of every command: help, flags, settings, and errors without tracebacks."""

import os
import shlex
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from fedjax_guard.cli import flags
from fedjax_guard.errors import InputError, printable
from fedjax_guard.files import cache_folder
from fedjax_guard.workflow.config import TrainingOptions
from fedjax_guard.workflow.hosting import joining
from fedjax_guard.workflow.parts import OPEN_TO_USERS
from fedjax_guard.workflow.runtime import few_collections, use_all_cores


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
    if TrainingOptions in sections:
        sections = (*sections, joining.HostOptions)
    try:
        if {"-h", "--help"} & set(arguments):
            print(f"{usage.strip()}\n\n{flags.describe(sections)}", flush=True)
            return 0
        given: dict[str, Any] = flags.parse(arguments, sections)
        with few_collections():
            use_all_cores()
            from fedjax_guard.workflow import programs  # imports JAX, which help does without
        joining.join_hosts(**flags.take(given, joining.HostOptions))
        sys.path.append(str(Path.cwd()))  # for a user's module:name
        with programs.kept_in(_folder_for_traces(given)):
            act(given, f"{program} {shlex.join(arguments)}".strip())
    except InputError as error:
        return _fail(f"error: {error}", 2)
    except BrokenPipeError:  # a reader such as `head` has had enough; Python flushes again on exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        joining.leave(1)
        return 1
    except OSError as error:
        return _fail(f"error: {error}", 1)
    except KeyboardInterrupt:
        return _fail("Interrupted. The same command carries on from what was saved.", 130)
    except Exception:
        joining.await_news()
        raise
    return 0


def _folder_for_traces(given: dict[str, str]) -> Path | None:
    """Gives none beside a user's module:name. Once imported, it may have patched any code."""
    own = any(":" in given.get(kind, "") for kind in OPEN_TO_USERS)
    return None if own else cache_folder() / "traced"


def _fail(message: str, status: int) -> int:
    print(printable(message), file=sys.stderr)
    joining.leave(status)
    return status
