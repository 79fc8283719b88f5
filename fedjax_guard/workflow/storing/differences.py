"""Says how a study differs from the runs that its folder holds."""

from collections.abc import Mapping, Sequence
from typing import Any

from fedjax_guard.errors import listed
from fedjax_guard.workflow.config import NO_BEARING_ON_RESULTS, Config
from fedjax_guard.workflow.options import as_text
from fedjax_guard.workflow.plain import plain
from fedjax_guard.workflow.settling.planning import Plan
from fedjax_guard.workflow.storing.fingerprints import UNUSED_AT_ZERO
from fedjax_guard.workflow.storing.results import Result, as_recorded


def differences(plans: Sequence[Plan], runs: Mapping[str, Result]) -> list[str]:
    """Gives sentences on the first plan that differs from its stored run."""
    shared = [each for each in plans if each.name in runs]
    for name, config, (table, source, _) in shared or (plans if runs else ()):
        stored = runs.get(name, next(iter(runs.values())))
        said = []
        if flags := _other_flags(config, stored.config):
            said.append(f"That one had {' '.join(flags)}.")
        if stored.privacy and stored.config["rounds"] != config.rounds:
            said.append("A private run has spent its budget, and cannot be extended.")
        if stored.data["sha256"] != source["sha256"]:
            gone = sorted({*stored.data["features"]} - {*table.names, *table.text})
            said.append(
                f"It also read {listed(gone)}; --keep_columns keeps any that are now left out."
                if gone
                else "Its table had other rows or columns."
            )
        if said:
            return said
    new = [each.name for each in plans if each.name not in runs]
    return [f"It has no run named {new[0]}."] if shared and new else []


def _other_flags(config: Config, stored: Mapping[str, Any]) -> list[str]:
    """Writes the stored options that differ. One that an earlier release lacked was unused."""
    config = as_recorded(config, config.clients or stored["clients"])
    unused = dict.fromkeys(UNUSED_AT_ZERO, 0)
    flags = []
    for option, value in plain(vars(config)).items():
        was = stored.get(option, unused.get(option, value))
        if option in unused:
            was, value = was or 0, value or 0
        if was != value and option not in NO_BEARING_ON_RESULTS:
            flags.append(f"no --{option}" if was in (None, []) else f"--{option}={as_text(was)}")
    return flags
