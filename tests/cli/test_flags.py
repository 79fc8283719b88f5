import dataclasses
import os
import sys
from pathlib import Path

import pytest

from fedjax_guard import Config
from fedjax_guard.cli import flags
from fedjax_guard.cli.main import main
from fedjax_guard.workflow.config import SECTIONS


def test_a_later_flag_overrides_a_flagfile():
    Path("a.flags").write_bytes(b"# A comment\r\n--rounds=3\r\n\r\n--seed=1\r\n--noheader\r\n")
    given = flags.parse(["--seed=9", "--flagfile=a.flags", "--rounds", "5"], SECTIONS)
    assert Config(**given) == Config(rounds=5, seed=1, header=False)


@pytest.mark.parametrize("first", ["", "\n", "# A comment\n"])
def test_a_flagfile_may_begin_with_a_byte_order_mark(first):
    Path("a.flags").write_text(f"{first}--rounds=3\n", encoding="utf-8-sig")
    assert flags.parse(["--flagfile=a.flags"], SECTIONS) == {"rounds": "3"}


def test_help_lists_every_option(capsys):
    assert main(["train", "--help"]) == 0
    shown = capsys.readouterr().out
    assert all(f"--{field.name}" in shown for field in dataclasses.fields(Config))


def test_a_reader_that_leaves_early_causes_no_error(capsys, monkeypatch):
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing, "w") as pipe, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", pipe)
        assert main(["train", "--help"]) == 1
    assert not capsys.readouterr().err
