import grimp


def test_no_two_files_import_each_other():
    graph = grimp.build_graph("uq_nlp", cache_dir=None)
    imports = {(one, other) for one in graph.modules for other in graph.find_modules_directly_imported_by(one)}
    assert ("uq_nlp.methods.base", "uq_nlp.methods.post_hoc") in imports
    assert [pair for pair in imports if pair[::-1] in imports] == []
