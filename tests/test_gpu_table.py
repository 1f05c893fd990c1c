import pytest

from tests import gpu_table


@pytest.mark.slow
def test_the_table_has_a_row_for_a_method_and_counts_its_failures(capsys, monkeypatch):
    assert gpu_table.main(["--accelerator=cpu", "--methods", "FrozenTransformer", "FineTuned"]) == 0
    printed = capsys.readouterr().out
    assert printed.startswith("The CPU, with PyTorch")
    assert printed.count("| ok: accuracy") == 4
    monkeypatch.setattr(gpu_table, "LEAST_ACCURACY", 1)
    assert gpu_table.main(["--accelerator=cpu", "--methods", "FrozenTransformer"]) == 2
    assert capsys.readouterr().out.count("FAILED: AssertionError: the accuracy is") == 2
