"""Runs a command, and notes when its first round ends. As a command, it imports JAX only late."""

import importlib
import json
import sys
import time
from unittest import mock

from fedjax_guard.workflow.runtime import few_collections


def command(module: str, arguments: list[str]) -> dict[str, float]:
    """Runs a command to its end. The caller times it by the clock, start-up included."""
    with few_collections():
        from experiments.benchmarks.probes import peak_bytes
        from fedjax_guard.report.terminal import Terminal

    figures, draw = dict[str, float](), Terminal.work

    def work(terminal: Terminal, what: str, done: int, total: int, status: str = "") -> None:
        if status.startswith("accuracy"):
            figures.setdefault("first_round", time.time())
        draw(terminal, what, done, total, status)

    with mock.patch.object(Terminal, "work", work):
        if status := importlib.import_module(module).main(arguments):
            sys.exit(status)
    return figures | {"peak": peak_bytes()}


if __name__ == "__main__":
    print(json.dumps(command(*json.loads(sys.argv[2]))))
