import grimp


def test_no_two_files_import_each_other():
    graph = grimp.build_graph("uq_nlp", cache_dir=None)
    pairs = {(module, other) for module in graph.modules for other in graph.find_modules_directly_imported_by(module)}
    assert len(pairs) > 100
    assert sorted(pair for pair in pairs if pair[::-1] in pairs) == []
