"""Names a study by what decides its results."""

import hashlib
from collections.abc import Sequence
from typing import Any, NamedTuple

from fedjax_guard.data.table import Table
from fedjax_guard.workflow import parts
from fedjax_guard.workflow.config import NO_BEARING_ON_RESULTS, Config
from fedjax_guard.workflow.private.survey import read_public
from fedjax_guard.workflow.running.profiles import profile_hash
from fedjax_guard.workflow.settling.planning import Plan

_IN_THE_TABLES_HASH = ("test_data", "keep_columns", "label_map", "partition_file")
UNUSED_AT_ZERO = ("frequencies", "balance")
# Any other option counts only when it is in use, so that stored fingerprints outlive new options.
_ALWAYS_HASHED = """
    aggregator attack attackers batch_size benign beta client_column clients dataset
    defenses drop dropout duplicates embedding filters head_size header heads hidden holdout
    label leaks learning_rate local_epochs max_rows model noise_scale noise_units optimizer
    participation partition poison_rate repair rounds rpca_scope rpca_tol scaler
    scaler_guard schedule score_clients seed server_learning_rate server_optimizer split
    synthetic_rows test_groups test_share threat time_column time_repair
"""


class Identity(NamedTuple):
    """What a folder remembers of the study that it belongs to.

    Attributes:
        fingerprint: Covers all that decides the results.
        lineage: The same without the rounds, so a study that is extended keeps it. A search,
            which cannot be extended, has none.
        planned_rounds: The rounds that each run is to have, in order.
    """

    fingerprint: str
    lineage: str | None = None
    planned_rounds: Sequence[int] = ()


def identify(plans: Sequence[Plan]) -> Identity:
    """Hashes each run's name, its options, its table's hash, and the source of a user's parts."""
    fingerprint, lineage = hashlib.sha256(), hashlib.sha256()
    for name, config, loaded in plans:
        options, code = _options(config, loaded.table), parts.user_code(config)
        # A private run has spent its budget, and cannot be extended.
        timeless = options | {"rounds": 1} if config.privacy == "none" else options
        for digest, hashed in ((fingerprint, options), (lineage, timeless)):
            digest.update(
                repr((name, sorted(hashed.items()), loaded.source["sha256"], code)).encode()
            )
    planned = [each.config.rounds for each in plans]
    return Identity(fingerprint.hexdigest(), lineage.hexdigest(), planned)


def _options(config: Config, table: Table) -> dict[str, Any]:
    """Gives the options that count, with a file's hash in place of its path."""
    if config.device_profile:
        config = config.replace(device_profile=profile_hash(config.device_profile))
    if public := read_public(config, table):
        config = config.replace(public_data=public.digest())
    always = _ALWAYS_HASHED.split()
    return {
        option: value
        for option, value in vars(config).items()
        if option not in (*NO_BEARING_ON_RESULTS, *_IN_THE_TABLES_HASH, "noise_seed")
        and (value or option not in UNUSED_AT_ZERO)
        and (option in always or value not in (getattr(Config, option), "none", "fedavg"))
    }
