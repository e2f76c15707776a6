"""No modules import each other in a circle, however deep in a function the import stands."""

from graphlib import TopologicalSorter

import grimp


def test_there_is_no_circle_of_imports():
    graph = grimp.build_graph("scansift", exclude_type_checking_imports=True, cache_dir=None)
    imports = {each: graph.find_modules_directly_imported_by(each) for each in graph.modules}

    assert len(list(TopologicalSorter(imports).static_order())) > 200  # A circle raises.
