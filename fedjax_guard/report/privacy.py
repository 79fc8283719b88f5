"""What a report says about privacy."""

from collections.abc import Sequence

from matplotlib.figure import Figure

from fedjax_guard.errors import listed
from fedjax_guard.report.drawing import COLOURS, legend, panel_grid, short
from fedjax_guard.report.tables import NOTHING, Table, metric, repeats
from fedjax_guard.workflow.storing.results import Result

_ADDS_UP = "Each ε is one run's: detectors trained on the same private rows add theirs up."


def privacy_tables(runs: Sequence[Result]) -> list[Table]:
    """Lists the budget and the noise of the runs that have any."""
    rows = [
        [
            name,
            metric(group, "accuracy"),
            spent["level"],
            NOTHING if spent["epsilon"] is None else f"{spent['epsilon']:.3g}",
            NOTHING if spent["delta"] is None else f"{spent['delta']:g}",
            spent["noise_at"],
            f"{spent['noise_multiplier']:.3g}",
            f"{spent['sample_rate']:.3g}",
            f"{spent['steps']:,}",
        ]
        for name, group in repeats(runs).items()
        if (spent := group[0].privacy)
    ]
    header = ["run", "accuracy (%)", "unit", "ε", "δ", "noise at", "multiplier", "rate", "steps"]
    note = _ADDS_UP if len(runs) > 1 else ""
    return [Table("privacy", "What privacy cost", header, rows, note)] if rows else []


def verdicts(run: Result) -> list[str]:
    """Says what a private run promises, and what it does not."""
    if not (spent := run.privacy):
        return []
    if spent["epsilon"] is None:
        return ["Noise was added, but no ε is promised."]
    unit = "any one row" if spent["level"] == "record" else "all the rows of any one client"
    said = [
        f"The saved detector hides {unit} at ε = {spent['epsilon']:.3g} and δ = "
        f"{spent['delta']:g}. The report and the other files are not private."
    ]
    learnt = {name.casefold() for name in spent["classes"]}
    if withheld := [name for name in run.data["classes"] if name.casefold() not in learnt]:
        said.append(f"It does not know {listed(withheld)}; --classes declares names public.")
    if spent["seeded"]:
        said.append("Whoever knows or guesses --noise_seed can undo the noise.")
    return said


def by_round(runs: Sequence[Result]) -> Figure | None:
    """Draws the ε that is spent after each round."""
    if not (runs := [run for run in runs if run.privacy and run.privacy["epsilon"]]):
        return None
    figure, ((axes,),) = panel_grid(1, 1, 4.8, 2.8)
    for colour, run in zip(COLOURS, runs, strict=False):
        spent = [figures["epsilon"] for figures in run.rounds]
        axes.plot(range(1, len(spent) + 1), spent, color=colour, label=short(run.name))
    axes.set(xlabel="round", ylabel="ε", ylim=(0, None))
    legend(axes)
    return figure
