"""The benchmarks. Each gives one table."""

import shutil
from pathlib import Path
from typing import Any

from experiments.benchmarks import inputs
from experiments.benchmarks.processes import command, gib, ours, peer
from fedjax_guard.report.tables import NOTHING, Table
from fedjax_guard.workflow.config import Config

FULL_ROWS = 7_062_606
_TOLERANCE = 1e-4
_SIZES = (0.1, 1, 10)
_TRAIN, _STUDY = "fedjax_guard.cli.main", "experiments.nbaiot.__main__"


def solvers(data: str, scratch: Path, peers: bool) -> Table:
    """Times the functions at a tenth of the table's rows, all, and ten times as many."""
    rows, path = [], scratch / "matrix.npz"
    for times in _SIZES:
        count, _ = inputs.noisy_matrix(data, times, path)
        for name in ("ialm", "momentum_ialm", "project", "repair_cells"):
            us, versus = ours(scratch, "function", path, name, _TOLERANCE), [NOTHING] * 5
            if peers and name == "ialm":
                them = peer("pyrpca", path, _TOLERANCE)
                versus = [
                    *(
                        text
                        for each in them.values()
                        for text in (
                            f"{each['seconds']:.2f}",
                            f"{each['seconds'] / us['seconds']:.1f}×",
                        )
                    ),
                    f"{us['objective'] / them['float64']['objective'] - 1:+.4%}",
                ]
            rows.append(
                [name, f"{count:,}", f"{us['cold']:.2f}", f"{us['seconds']:.3f}", gib(us), *versus]
            )
    header = [
        "function",
        "rows",
        "cold s",
        "warm s",
        "peak GiB",
        "pyrpca float32 s",
        "ours faster",
        "pyrpca float64 s",
        "ours faster",
        "objective against its",
    ]
    return Table("solvers", "Solvers in float32, on z-scored rows with 5% noise", header, rows)


def rounds(data: str, scratch: Path, peers: bool) -> Table:
    """Times extra rounds of the MLP, with the guards off, at 10, 100 and 1,000 clients."""
    options: dict[str, Any] = {
        "data": data,
        "defenses": "none",
        "batch_size": 64,
        "local_epochs": 3,
    }
    inputs.training_rows(Config(**options), path := scratch / "rows.npz")
    rows = []
    for clients in (10, 100, 1000):
        us = ours(scratch, "extra_rounds", options | {"clients": clients}, 50)
        fedjax = [peer("fedjax", path, clients, 64, 3, way) for way in ("jit", "pmap") if peers]
        pfl = [peer("pfl", path, clients, 64, 3)] if peers else []
        rows.append([f"{clients:,}", *_throughput(us, fedjax, pfl)])
    header = ["clients", "rows/s", "first round s", "peak GiB", "FedJAX rows/s", "ours faster"]
    caption = "Neither peer scores. FedJAX: its faster backend. pfl: one process, at its best."
    return Table(
        "rounds", "Training the MLP", [*header, "pfl rows/s", "ours faster"], rows, caption
    )


def inception(data: str, scratch: Path, peers: bool) -> Table:
    """Times extra rounds of the Inception-Transformer at 10 clients, on 6,000 rows."""
    rows = []
    for batch in (32, 64):
        options: dict[str, Any] = {
            "data": data,
            "max_rows": 6000,
            "defenses": "none",
            "batch_size": batch,
        }
        inputs.training_rows(Config(**options), path := scratch / "rows.npz")
        us = ours(scratch, "extra_rounds", options | {"model": "inception_transformer"}, 6)
        rows.append([str(batch), *_throughput(us, [peer("torch", path, batch)] if peers else [])])
    header = ["batch", "rows/s", "first round s", "peak GiB", "PyTorch rows/s", "ours faster"]
    return Table(
        "inception",
        "Training the Inception-Transformer",
        header,
        rows,
        "PyTorch: one model, no averaging and no scoring.",
    )


def commands(data: str, scratch: Path, peers: bool) -> Table:
    """Times whole commands: with an empty compilation cache, and again into another folder."""
    quick = Path(__file__).parents[1] / "flags" / "nbaiot_quick.flags"
    rows = []
    for name, module, arguments in [
        ("train", _TRAIN, ["train"]),
        ("train --defenses=none", _TRAIN, ["train", "--defenses=none"]),
        ("train --attack=sparse_noise", _TRAIN, ["train", "--attack=sparse_noise"]),
        ("the quick flagfile", _STUDY, [f"--flagfile={quick}"]),
    ]:
        shutil.rmtree(scratch / "cache", ignore_errors=True)
        cold, warm = (command(scratch, module, [*arguments, f"--data={data}"]) for _ in range(2))
        times = cold["seconds"], warm["seconds"], warm["first_round"]
        rows.append([name, *(f"{each:.1f}" for each in times), gib(cold)])
    header = ["command", "cold s", "warm s", "warm, to the end of round 1", "peak GiB"]
    return Table("commands", "Commands, start to report", header, rows)


def scale(data: str, scratch: Path, peers: bool) -> Table:
    """Goes from generated CSV files to a report at N-BaIoT's full size, and times one solve."""
    rows = []
    for count in (FULL_ROWS // 10, FULL_ROWS):
        shutil.rmtree(scratch / "cache", ignore_errors=True)
        inputs.kaggle_folder(count, folder := scratch / "kaggle")
        us = command(scratch, _TRAIN, ["train", f"--data={folder}", "--attack=sparse_noise"])
        rows.append(["train, from CSV", f"{count:,}", f"{us['seconds']:.1f}", gib(us), NOTHING])
        shutil.rmtree(folder)
        us = ours(scratch, "full_solve", count)
        name = f"ialm, {us['iterations']} iterations{'' if us['converged'] else ', not converged'}"
        rows.append(
            [
                name,
                f"{count:,}",
                f"{us['seconds']:.1f}",
                gib(us),
                f"{us['peak'] / us['bytes']:.2f}×",
            ]
        )
    return Table(
        "scale", "Full size, cold", ["job", "rows", "seconds", "peak GiB", "of the matrix"], rows
    )


def _throughput(us: dict[str, float], *rivals: list[dict[str, float]]) -> list[str]:
    """Sets our rate beside the best of each rival's."""
    rate = us["rows_per_second"]
    cells = [f"{rate:,.0f}", f"{us['cold']:.1f}", gib(us)]
    for tries in rivals:
        best = max((each["rows_per_second"] for each in tries), default=0)
        cells += [f"{best:,.0f}", f"{rate / best:.1f}×"] if best else [NOTHING] * 2
    return cells
