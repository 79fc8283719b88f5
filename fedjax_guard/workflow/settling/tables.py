"""The tables of a study. Each is read, vetted and counted once for all the runs that share it."""

import dataclasses
from collections.abc import Callable

from fedjax_guard.data.table import Table
from fedjax_guard.workflow.config import ClientOptions, Config, DataOptions
from fedjax_guard.workflow.preparing.dealing import Deal
from fedjax_guard.workflow.preparing.loading import Loaded
from fedjax_guard.workflow.preparing.vetting import vet
from fedjax_guard.workflow.private.dealing import by_owner
from fedjax_guard.workflow.settling.adapting import may_read_rows
from fedjax_guard.workflow.settling.census import Census, take_census


@dataclasses.dataclass
class Tables:
    """Remembers each stage's outcome by the options that decide it."""

    load: Callable[[Config], Loaded]
    deal: Callable[[Config, Table], Deal]
    _read: dict[tuple, Loaded] = dataclasses.field(default_factory=dict)
    _vetted: dict[tuple, Loaded] = dataclasses.field(default_factory=dict)
    _censuses: dict[tuple, Census] = dataclasses.field(default_factory=dict)

    def read(self, config: Config) -> Loaded:
        """Gives the table that a config names."""
        key = config.values(DataOptions), may_read_rows(config), config.guaranteed, by_owner(config)
        if key not in self._read:
            self._read[key] = self.load(config)
        return self._read[key]

    def vetted(self, config: Config, read: Loaded) -> Loaded:
        """Gives a table that was read, without the columns that restate the label."""
        if (key := (id(read), config.values(ClientOptions), config.benign)) not in self._vetted:
            self._vetted[key] = vet(config, read)
        return self._vetted[key]

    def census(self, config: Config, table: Table) -> Census:
        """Counts a vetted table's training rows, as a config deals them."""
        if (key := (id(table), config.values(DataOptions, ClientOptions))) not in self._censuses:
            self._censuses[key] = take_census(table, self.deal(config, table).partition)
        return self._censuses[key]
