"""Keeps a long study's compiled code from using up what Linux lets a process map."""

from pathlib import Path

import jax

_MAPS, _MOST_MAPS = Path("/proc/self/maps"), Path("/proc/sys/vm/max_map_count")


def make_room() -> None:
    """Forgets all compiled code once half of the mappings are taken.

    On a CPU, a round's code takes about a thousand of the usual 65,530, and XLA crashes without.
    """
    if _MOST_MAPS.exists() and _MAPS.read_bytes().count(b"\n") > int(_MOST_MAPS.read_text()) // 2:
        jax.clear_caches()
