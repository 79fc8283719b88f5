"""Scores candidates by FMODL's objective, and trains each distinct one once."""

import itertools
import math
from collections.abc import Iterable, Sequence

from fedjax_guard.errors import InputError
from fedjax_guard.workflow.config import Config
from fedjax_guard.workflow.study import needs
from fedjax_guard.workflow.sweeping.axes import Axes, spell
from fedjax_guard.workflow.tuning.options import TuneOptions
from fedjax_guard.workflow.tuning.together import Arena, Outcome
from fedjax_guard.workflow.tuning.trials import Flags, Trial
from fedjax_guard.workflow.tuning.validation import Ground


class Scoreboard:
    """The objective α·error + β·ε/ε₀ + γ·bytes/bytes₀, on validation rows.

    ε₀ and the uncompressed bytes₀ are those of the first candidate, which must be scored alone.
    """

    def __init__(
        self, ground: Ground, space: Axes, options: TuneOptions, known: Iterable[Trial] = ()
    ) -> None:
        self._ground, self._space, self._options = ground, space, options
        self._trials = {spell(trial.flags): trial for trial in known}
        self._arena: tuple[tuple, Arena] | None = None

    @property
    def trials(self) -> list[Trial]:
        """Lists the distinct candidates so far, in the order in which they were proposed."""
        return list(self._trials.values())

    def score(self, candidates: Sequence[Flags], step: int) -> list[float]:
        """Gives each one's objective: infinity if its flags, each sound alone, do not combine."""
        configs = list(map(self._settled, candidates))
        names = [config and spell(self._searched(config)) for config in configs]
        new = {n: c for n, c in zip(names, configs, strict=True) if c and n not in self._trials}
        outcomes = self._train(list(new.values()))
        for name, config in new.items():
            self._trials[str(name)] = self._trial(config, step, outcomes[config])
        return [self._trials[name].objective if name else math.inf for name in names]

    def _settled(self, flags: Flags) -> Config | None:
        try:
            return self._ground.settle(flags)
        except InputError:
            return None

    def _searched(self, config: Config) -> Flags:
        return {flag: getattr(config, flag) for flag in self._space}

    def _train(self, configs: list[Config]) -> dict[Config, Outcome]:
        classes = self._ground.loaded.source["classes"]
        outcomes: dict[Config, Outcome] = {}
        for key, group in itertools.groupby(sorted(configs, key=lambda c: repr(needs(c))), needs):
            alike = list(group)
            if self._arena is None or self._arena[0] != key:
                self._arena = None  # so that two sets of rows are never held at once
                self._arena = key, Arena(alike[0], self._ground.prepare(alike[0]), classes)
            outcomes |= self._arena[1].train(alike)
        return outcomes

    def _trial(self, config: Config, step: int, outcome: Outcome) -> Trial:
        flags, epsilon = self._searched(config), config.epsilon
        trial = Trial(flags, step, epsilon=epsilon, objective=math.nan, **outcome._asdict())
        first, options = next(iter(self._trials.values()), trial), self._options
        objective = (
            options.accuracy_weight * (1 - trial.accuracy)
            + options.privacy_weight * (trial.epsilon or 0) / (first.epsilon or 1)
            + options.bytes_weight * trial.uplink_bytes / (first.uncompressed_bytes or 1)
        )
        return trial._replace(objective=objective)
