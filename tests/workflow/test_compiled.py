import jax
import pytest

from fedjax_guard.workflow import compiled


@pytest.mark.skipif(not compiled._MAPS.exists(), reason="only Linux has the limit")
@pytest.mark.parametrize(("limit", "cleared"), [(100, [True]), (10**7, [])])
def test_code_is_forgotten_only_near_the_limit(limit, cleared, tmp_path, monkeypatch):
    (stated := tmp_path / "limit").write_text(f"{limit}\n")
    monkeypatch.setattr(compiled, "_MOST_MAPS", stated)
    calls = []
    monkeypatch.setattr(jax, "clear_caches", lambda: calls.append(True))
    compiled.make_room()
    assert calls == cleared
