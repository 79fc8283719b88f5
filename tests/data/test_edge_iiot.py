import numpy as np
import pytest

from fedjax_guard import Config, InputError
from fedjax_guard.data.edge_iiot import PAPER_CLASSES
from fedjax_guard.workflow.preparing.loading import load

HEADER = (
    "frame.time,ip.src_host,arp.opcode,icmp.checksum,tcp.ack_raw,tcp.dstport,mqtt.hdrflags,"
    "mqtt.topic,mbtcp.unit_id,Attack_label,Attack_type\n"
)


def write(path, label, rows, time=" 2021 10:00:00.5 "):
    """Writes made-up packets as the publisher spells them: zero differs between the two kinds."""
    zero = "0" if label == "Normal" else "0.0"
    topics = [zero, zero, "Heat" if label == "Normal" else zero]
    lines = [
        f"{time},10.0.0.1,0.0,{row:#010x},{row}.0,80.0,0.0,{topics[row % 3]},0.0,1,{label}\n"
        for row in range(rows)
    ]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(HEADER + "".join(lines))


@pytest.fixture
def folder(tmp_path):
    write(tmp_path / "Normal traffic" / "Heat" / "Heat.csv", "Normal", 1600)
    for name in (*PAPER_CLASSES[1:], "XSS"):
        write(tmp_path / "Attack traffic" / f"{name}_attack.csv", name, 30)
    write(tmp_path / "Attack traffic" / "MITM_attack.csv", "MITM", 5, time="6.0")
    write(tmp_path / "Selected" / "ML-EdgeIIoT-dataset.csv", "Backdoor", 9)
    (tmp_path / "other.csv").write_text("a,b\n1,2\n")
    return tmp_path


def test_the_papers_classes_are_drawn_from_the_publishers_folder(folder):
    table = load(Config(data=folder)).table
    counts = dict(zip(table.labels.names, np.bincount(table.labels.codes), strict=True))
    assert counts == dict.fromkeys(PAPER_CLASSES, 30) | {"Normal": 1500}
    assert not {"tcp.dstport", "Attack_label", "frame.time"} & {*table.names, *table.text}
    assert {name: column.names for name, column in table.text.items()} == {
        "mqtt.topic": ("absent", "Heat")
    }
    found = dict(zip(table.names, table.numbers.T, strict=True))
    np.testing.assert_array_equal(found["icmp.checksum"], found["tcp.ack_raw"])
    assert "Passed over: ML-EdgeIIoT-dataset.csv, other.csv." in table.notes
    assert any(note.startswith("5 rows have no time") for note in table.notes)


def test_every_class_and_the_leaks_can_be_kept_but_never_the_other_label(folder):
    table = load(Config(data=folder, dataset="edge_iiot_all", leaks="keep")).table
    assert len(table) == 1600 + 7 * 30 + 5
    assert "tcp.dstport" in table.names
    assert "Attack_label" not in table.names


def test_files_with_other_columns_are_refused(folder):
    (folder / "z.csv").write_text(HEADER.replace("tcp.dstport", "port") + "1," * 10 + "XSS\n")
    with pytest.raises(InputError, match=r"z\.csv and .* differ in their columns"):
        load(Config(data=folder))


@pytest.mark.realdata
@pytest.mark.parametrize(
    ("name", "label", "classes"),
    [("", "Attack_type", 2), ("zeek_flows.csv", "Sub_Label", 11)],
)
def test_the_real_files_are_recognised(real_data, name, label, classes):
    """Edge-IIoTset: Ferrag et al., 2022, CC BY-NC-SA 4.0."""
    table, _, settled = load(Config(data=real_data / "edge_iiot" / name))
    assert (settled["dataset"], settled["label"]) == ("edge_iiot", label)
    assert len(table.labels.names) == classes
    assert not {"timestamp", "Label", "Attack_label", "ip.src_host"} & {*table.names, *table.text}
