"""Writes the files that `--save_partition` names."""

from collections.abc import Sequence
from pathlib import Path

from fedjax_guard.data.partition_files import save_partition
from fedjax_guard.errors import InputError
from fedjax_guard.workflow.config import ClientOptions, DataOptions
from fedjax_guard.workflow.hosting import hosts
from fedjax_guard.workflow.preparing.dealing import deal
from fedjax_guard.workflow.progress import Progress
from fedjax_guard.workflow.settling.planning import Plan


def save_partitions(plans: Sequence[Plan], progress: Progress) -> None:
    """Writes each file once. It may lie in the study's folder, so take that first."""
    with hosts.together():
        for path, (_, config, loaded) in _agreed(plans).items() if hosts.is_first() else ():
            test_rows, partition, _ = deal(config.replace(root_rows=None), loaded.table)
            save_partition(Path(path).expanduser(), loaded.table, partition, test_rows)
            progress.note(f"Wrote the partition to {path}.")


def _agreed(plans: Sequence[Plan]) -> dict[str, Plan]:
    """Gives a plan for each path, unless two that name it deal their rows differently."""
    wanted: dict[str, Plan] = {}
    for each in (each for each in plans if each.config.save_partition):
        first = wanted.setdefault(path := str(each.config.save_partition), each)
        if len({one.config.values(DataOptions, ClientOptions) for one in (first, each)}) > 1:
            raise InputError(
                f"--save_partition={path} holds one partition, but {first.name} and {each.name} "
                "deal their rows differently."
            )
    return wanted
