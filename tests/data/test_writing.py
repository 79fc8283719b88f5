from pathlib import Path

import pytest

from fedjax_guard.data import writing
from fedjax_guard.data.sources import open_source


@pytest.mark.parametrize(
    "text",
    [
        'a,b,label\n1.50,"x,""y""",scan\n,0x1f,benign\n',
        'a, b, label\n1, "x", scan\n2, "y", benign\n',
        "a,b,label\r1,2,scan\r3,4,benign\r",
        "1\t2\tscan\n3\t4\tbenign\n",
        "a;b;label;\r\n1,5;2;scan;\r\n2,5;3;benign;\r\n",
        '#fields\ta\tb   label   more\n1\t"-   scan   -\n2\t(empty)   benign   x\n',
    ],
)
def test_text_is_written_as_it_was_read(text):
    Path("in.csv").write_bytes(text.encode())
    source = open_source("in.csv")
    with writing.writer(Path("out.csv"), source.names, like=source) as write:
        for batch in source.batches():
            write(batch)
    assert Path("out.csv").read_bytes().decode() == text
