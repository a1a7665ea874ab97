"""Imports point down between files, as the contract in pyproject.toml has them between folders."""

from graphlib import CycleError, TopologicalSorter

import grimp
import pytest


def in_order(package):
    """grimp also sees the imports inside functions and under TYPE_CHECKING."""
    graph = grimp.build_graph(package, cache_dir=None)
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    return list(TopologicalSorter(imports).static_order())


def test_no_files_import_each_other_in_a_circle():
    order = in_order("markovlab")
    assert order.index("markovlab.core.errors") < order.index("markovlab.hmm.model")


@pytest.mark.parametrize("place", ["if TYPE_CHECKING:", "def later():"])
def test_a_hidden_circle_is_found(place, tmp_path, monkeypatch):
    (tmp_path / "ring").mkdir()
    sources = {"__init__": "", "a": "import ring.b", "b": f"{place}\n    import ring.a"}
    for name, text in sources.items():
        (tmp_path / "ring" / f"{name}.py").write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(CycleError):
        in_order("ring")
