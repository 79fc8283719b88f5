"""The study's tables, with the published figures beside ours."""

import statistics
from collections.abc import Iterable, Sequence

from experiments.nbaiot import published
from experiments.nbaiot.grid import LOW_RANK, METHODS, Grid, beta_run
from fedjax_guard.report.layout import Layout, plain_layout
from fedjax_guard.report.tables import (
    HEADLINES,
    NOTHING,
    Table,
    metric,
    percent,
    repeats,
    runs_table,
    setting,
    spread_note,
)
from fedjax_guard.workflow.config import Config
from fedjax_guard.workflow.storing.results import Result

Groups = dict[str, list[Result]]

_FIGURES = {
    "accuracy": "accuracy",
    "precision": "macro_precision",
    "recall": "macro_recall",
    "F1": "macro_f1",
}
_PUBLISHED = (
    "Published: the paper's figures, from all 7 million rows with its own model and protocol."
)
_TITLE = "Poisoned features in federated intrusion detection"
_ITS_OWN = ("as in the paper", "as in the paper")
_MOST_PANELS = 4
_MOST_ROUNDS = 10  # so that the table fits a page; results.json has every round


def lay_out(base: Config, grid: Grid, runs: Sequence[Result]) -> Layout:
    """Makes each table that the runs can fill. The figures show the level nearest one half."""
    groups, levels = repeats(runs), [f"{level:g}" for level in grid.levels]
    names = ["clean", *(f"{method}@{level}" for level in ["0", *levels] for method in METHODS)]
    main = {name: groups[name] for name in names if name in groups}
    made = [
        runs_table([run for group in main.values() for run in group]) if main else None,
        _beside_published(main),
        _momentum(base, grid, groups),
        _by_round(_starting(groups, "rounds@")),
        _timing(main),
        *_devices(_starting(groups, "device ")),
        _holdout(_starting(groups, "holdout ")),
    ]
    tables = [table for table in made if table and table.rows]
    if "levels" not in grid.tables:
        return plain_layout(runs)._replace(title=_TITLE, tables=tables)

    def at(level: float) -> list[list[Result]]:
        return [groups["clean"], *(groups[f"{method}@{level:g}"] for method in METHODS)]

    compared = [group[0] for group in at(min(grid.levels, key=lambda level: abs(level - 0.5)))]
    panels = {
        f"{100 * level:g}% attacked": [run for group in at(level) for run in group]
        for level in grid.levels[:_MOST_PANELS]
    }
    return Layout(_TITLE, compared[-1], tables, panels, compared)


def _starting(groups: Groups, prefix: str) -> Groups:
    return {name: group for name, group in groups.items() if name.startswith(prefix)}


def _quoted(figures: Iterable[float | None]) -> list[str]:
    return [NOTHING if figure is None else f"{figure:.2f}" for figure in figures]


def _beside_published(groups: Groups) -> Table | None:
    if not groups:
        return None
    rows = []
    for name, group in groups.items():
        rows.append(
            [name, "ours", *setting(group[0]), *(metric(group, f) for f in _FIGURES.values())]
        )
        if projected := [run.projected_metrics for run in group if run.projected_metrics]:
            figures = (percent(each[figure] for each in projected) for figure in _FIGURES.values())
            rows.append([name, "ours, projected", *setting(group[0]), *figures])
        if name in published.SCORES:
            rows.append([name, "published", *_ITS_OWN, *_quoted(published.SCORES[name])])
    return Table(
        "levels",
        "Beside the paper (%)",
        ["run", "source", "threat", "guards", *_FIGURES],
        rows,
        f"{spread_note(groups.values())}Precision, recall and F1 are macro averages. "
        f"Projected: the test rows are replaced by their low-rank part too. {_PUBLISHED}",
    )


def _momentum(base: Config, grid: Grid, groups: Groups) -> Table:
    rows = []
    for level in grid.levels:
        for beta in grid.betas if "beta" in grid.tables else [base.beta]:
            plain, group = groups.get(f"ialm@{level:g}"), groups.get(beta_run(base, beta, level))
            if not plain or not group:
                continue
            gains = (
                a.metrics["accuracy"] - b.metrics["accuracy"]
                for a, b in zip(group, plain, strict=True)
            )
            solves = [
                client["repair"] for run in group for client in run.clients if client["repair"]
            ]
            rows.append(
                [
                    *setting(group[0]),
                    f"{beta:g}",
                    *(metric(group, figure) for figure in _FIGURES.values()),
                    percent(gains, sign="+"),
                    f"{statistics.fmean(s['iterations'] for s in solves):.1f}"
                    if solves
                    else NOTHING,
                    *_quoted([published.BETA_ACCURACY.get(level, {}).get(beta)]),
                ]
            )
    return Table(
        "beta",
        "What momentum buys (%)",
        ["threat", "guards", "β", *_FIGURES, "gain over IALM", "iterations", "published accuracy"],
        rows,
        f"{spread_note(groups.values())}The gain in accuracy is taken seed by seed, on the "
        f"same split and the same noise. {_PUBLISHED}",
    )


def _shown_rounds(group: Sequence[Result]) -> list[tuple[int, tuple]]:
    """Picks from the rounds that all repeats had, as `--stop_below` may end some sooner."""
    shared = list(enumerate(zip(*(run.rounds for run in group), strict=False), 1))
    stride = -(-len(shared) // _MOST_ROUNDS)
    return [each for each in shared if each[0] in (1, len(shared)) or each[0] % stride == 0]


def _by_round(groups: Groups) -> Table | None:
    if not groups:
        return None
    figures = ("best_client_accuracy", "worst_client_accuracy", "global_accuracy")
    rows = [
        [
            *setting(group[0]),
            str(number),
            *(percent(each[figure] for each in same_round) for figure in figures),
            *_quoted([published.CLEAN_ROUNDS.get(number) if name == "rounds@0" else None]),
        ]
        for name, group in groups.items()
        for number, same_round in _shown_rounds(group)
    ]
    return Table(
        "rounds",
        "Accuracy by round (%)",
        ["threat", "guards", "round", "best client", "worst client", "global", "published global"],
        rows,
        f"{spread_note(groups.values())}Clients' own models are scored on the common test rows. "
        + _PUBLISHED,
    )


def _timing(groups: Groups) -> Table:
    rows = []
    for name, (run, *_) in groups.items():
        if (seconds := run.seconds["repair_repeats"]) and run.config["repair"] in LOW_RANK:
            summary = (
                min(seconds),
                max(seconds),
                statistics.fmean(seconds),
                statistics.median(seconds),
            )
            size = f"{run.data['train_rows']:,}", str(len(seconds))
            rows.append([name, "ours", *setting(run), *size, *(f"{each:.3f}" for each in summary)])
            if name in published.SECONDS:
                rows.append(
                    [name, "published", *_ITS_OWN, NOTHING, "20", *_quoted(published.SECONDS[name])]
                )
    return Table(
        "timing",
        "Repair time (seconds)",
        ["run", "source", "threat", "guards", "rows", "repeats", "min", "max", "mean", "median"],
        rows,
        f"All clients' solves, warm. {_PUBLISHED} Its hardware is not named, so compare with care.",
    )


def _devices(groups: Groups) -> list[Table]:
    if not groups:
        return []
    runs = [group[0] for group in groups.values()]
    devices = [run.config["test_groups"][0] for run in runs]
    figures = HEADLINES.values()
    scores = Table(
        "devices",
        "Leave one device out (%)",
        ["test device", "threat", "guards", *HEADLINES, "test rows"],
        [
            [
                device,
                *setting(run),
                *(metric(group, f) for f in figures),
                f"{run.data['test_rows']:,}",
            ]
            for device, run, group in zip(devices, runs, groups.values(), strict=True)
        ],
        f"{spread_note(groups.values())}Macro F1 is over the classes that occur or are predicted.",
    )
    support = Table(
        "device_support",
        "Leave one device out: test rows of each class",
        ["test device", *runs[0].data["classes"]],
        [
            [device, *(f"{row['support']:,}" for row in run.metrics["per_class"])]
            for device, run in zip(devices, runs, strict=True)
        ],
    )
    return [scores, support]


def _holdout(groups: Groups) -> Table | None:
    if not groups:
        return None
    rows = []
    for group in groups.values():
        held = group[0].config["holdout"]
        support = next(
            row["support"] for row in group[0].metrics["per_class"] if row["name"] == held
        )
        figures = (metric(group, name) for name in ("holdout_detection_rate", "false_alarm_rate"))
        rows.append([held, *setting(group[0]), *figures, f"{support:,}"])
    return Table(
        "holdout",
        "An attack that training never saw (%)",
        ["held-out class", "threat", "guards", "called an attack", "false alarms", "its test rows"],
        rows,
        spread_note(groups.values()),
    )
