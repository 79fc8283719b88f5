"""The study's summary, tables and charts, with the published figures beside ours."""

import statistics
from collections.abc import Sequence

from experiments.acdiiot_bssa import published
from experiments.acdiiot_bssa.grid import BASELINES, OURS, STAGES
from fedjax_guard.data.edge_iiot import PAPER_CLASSES
from fedjax_guard.report import searches
from fedjax_guard.report.layout import Layout, search_chart
from fedjax_guard.report.tables import NOTHING, Table, percent, repeats, setting, spread_note
from fedjax_guard.workflow.storing.results import Result

Groups = dict[str, list[Result]]

_FIGURES = {
    "accuracy": "accuracy",
    "one-against-rest accuracy": "one_vs_rest_accuracy",
    "precision": "macro_precision",
    "recall": "macro_recall",
    "F1": "macro_f1",
    "G-measure": "g_measure",
}


def lay_out(runs: Sequence[Result]) -> Layout:
    """Makes the tables that the runs can fill. The run in detail is our whole pipeline."""
    groups = repeats(runs)
    stages = {name: groups[name] for name in STAGES if name in groups}
    headline = stages.get(OURS, [*stages.values()][-1])[0]
    whole = [name for name in ("paper", OURS, "elm", *BASELINES) if name in groups]
    compared = {name: groups[name] for name in whole} or stages
    networks = [run for run in runs if len(run.rounds) > 1]
    return Layout(
        title="Feature selection by salps, and an extreme learning machine",
        headline=headline,
        tables=[
            _scores("test", compared, "metrics", published.TEST),
            _scores("training", compared, "train_metrics", published.TRAINING),
            _ablation(stages),
            *searches.search_tables(runs),
        ],
        panels={"The networks, on pooled rows": networks} if networks else {},
        compared=[groups[name][0] for name in whole[:3]] or [headline],
        summary=_summary(groups, headline),
        charts=[search_chart(runs)],
    )


def _summary(groups: Groups, headline: Result) -> list[str]:
    def accuracy(name: str) -> float:
        return statistics.fmean(run.metrics["accuracy"] for run in groups[name])

    def sentence(name: str, what: str) -> str:
        return f"{what} reaches {accuracy(name):.2%} with {_features(groups[name])} features."

    named = {
        "paper": "The pipeline as the paper writes it",
        OURS: f"Our version of it, {OURS}," if "paper" in groups else "The pipeline",
        "elm": "The ELM with no search",
    }
    if rivals := [name for name in BASELINES if name in groups]:
        best = max(rivals, key=accuracy)
        named[best] = f"The best baseline, {best},"
    said = [sentence(name, what) for name, what in named.items() if name in groups]
    classes = {name.casefold() for name in headline.data["classes"]}
    if classes != {name.casefold() for name in PAPER_CLASSES}:
        said.append(
            "These are not the paper's rows of Edge-IIoTset, so its figures are no like-for-like "
            "comparison."
        )
    return said or [sentence(headline.name.partition("#")[0], headline.name)]


def _features(group: Sequence[Result]) -> str:
    counts = [len(run.data["features"]) for run in group]
    return str(counts[0]) if min(counts) == max(counts) else f"{min(counts)}–{max(counts)}"


def _scores(split: str, groups: Groups, field: str, quoted: dict[str, dict[str, float]]) -> Table:
    rows = []
    for name, group in groups.items():
        measured = [getattr(run, field) for run in group if getattr(run, field)]
        figures = (percent(each[figure] for each in measured) for figure in _FIGURES.values())
        rows.append([name, "ours", *setting(group[0]), _features(group), *figures])
        if theirs := quoted.get(name):
            figures = (f"{theirs[f]:.2f}" if f in theirs else NOTHING for f in _FIGURES.values())
            rows.append([name, "published", "none", "none", NOTHING, *figures])
    return Table(
        split,
        f"On the {split} rows (%)",
        ["run", "source", "threat", "guards", "features", *_FIGURES],
        rows,
        f"{spread_note(groups.values())}All but accuracy are means over the classes. Published: on "
        "10,500 rows of Edge-IIoTset. What the paper calls its accuracy is one against the rest.",
    )


def _ablation(groups: Groups) -> Table:
    def fitness(group: list[Result]) -> str:
        found = [run.selection["fitness"] for run in group if run.selection]
        return f"{statistics.fmean(found):.4f}" if found else NOTHING

    def seconds(run: Result) -> float:
        return run.seconds["train"] + (run.selection["seconds"] if run.selection else 0)

    return Table(
        "ablation",
        "Each stage, and random search at the same budget (%)",
        [
            *("run", "threat", "guards", "scaler", "features", "fitness", "tuned precision"),
            *("test accuracy", "test F1", "seconds"),
        ],
        [
            [
                name,
                *setting(group[0]),
                group[0].config["scaler"],
                _features(group),
                fitness(group),
                percent(run.tuning["history"][-1] for run in group if run.tuning),
                *(percent(run.metrics[f] for run in group) for f in ("accuracy", "macro_f1")),
                f"{statistics.fmean(map(seconds, group)):.1f}",
            ]
            for name, group in groups.items()
        ],
        f"{spread_note(groups.values())}Fitness and tuned precision are the best that each search "
        "found, on validation rows. Seconds cover the searches and the fit, with any compilation.",
    )
