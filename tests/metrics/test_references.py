import math

import pytest
import torch
import torch.distributed
import torch.multiprocessing
from torchmetrics import MetricCollection

from tests.metrics.cases import CASES, case, probabilities

OF_PROBABILITIES = [name for name, (_, draw, _) in CASES.items() if draw is probabilities]


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("batch_size", [1, 17, 1000])
def test_matches_an_independent_computation_at_any_batch_size(name, batch_size):
    make, (first, second), expected = case(name, seed=batch_size)
    metric = make()
    for batch in zip(first.split(batch_size), second.split(batch_size), strict=True):
        metric(*batch)
    assert metric.compute().item() == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("name", CASES)
def test_is_nan_without_rows_and_starts_anew_after_reset(name):
    make, inputs, expected = case(name)
    metric = make()
    metric.update(*case(name, seed=1)[1])
    metric.reset()
    metric.update(*(values[:0] for values in inputs))
    assert math.isnan(metric.compute())
    metric.update(*inputs)
    assert metric.compute().item() == pytest.approx(expected)


@pytest.mark.parametrize("name", OF_PROBABILITIES)
@pytest.mark.parametrize("ignore_index", [-100, 2000])
def test_ignored_positions_move_nothing(name, ignore_index):
    make, (probs, target), expected = case(name)
    padded_probs = torch.stack([probs, torch.full_like(probs, torch.nan)], dim=1)
    padded_target = torch.stack([target, torch.full_like(target, ignore_index)], dim=1)
    assert make(ignore_index=ignore_index)(padded_probs, padded_target).item() == pytest.approx(expected)


@pytest.mark.parametrize("name", OF_PROBABILITIES)
def test_logits_and_wrong_labels_are_refused(name):
    make, (probs, target), _ = case(name)
    for logits in (probs.log(), probs / 2):
        with pytest.raises(ValueError, match="For logits, apply softmax"):
            make().update(logits, target)
    with pytest.raises(ValueError, match="label ids from 0 to 4"):
        make().update(probs, target + 1)
    with pytest.raises(ValueError, match=r"\[..., classes\]"):
        make().update(probs.T, target)


@pytest.mark.parametrize("first_batch", ["alike", "ignored"])
def test_metrics_in_a_collection_keep_their_own_values(first_batch):
    """After the first batch, all of these hold equal states. A collection must not merge them for that."""
    collection = MetricCollection({name.replace(".", ""): CASES[name][0]() for name in OF_PROBABILITIES})
    start = torch.eye(5, dtype=torch.float64)[[1]], torch.tensor([1 if first_batch == "alike" else -100])
    probs, target = case("ece")[1]
    collection.update(*start)
    collection.update(probs, target)
    if first_batch == "alike":
        probs, target = torch.cat([start[0], probs]), torch.cat([start[1], target])
    found = collection.compute()
    for name in OF_PROBABILITIES:
        assert found[name.replace(".", "")].item() == pytest.approx(CASES[name][2](probs.numpy(), target.numpy())), name


def _check_on_rank(rank, rendezvous):
    torch.distributed.init_process_group("gloo", f"file://{rendezvous}", rank=rank, world_size=2)
    for name in CASES:
        make, inputs, expected = case(name)
        for boundary in (50, 0, 203):  # Uneven shares, then each rank with no rows.
            metric = make()
            share = [values[boundary:] if rank else values[:boundary] for values in inputs]
            if len(share[0]):
                metric.update(*share)
            assert metric.compute().item() == pytest.approx(expected, abs=1e-12), (name, boundary)
        assert math.isnan(make().compute())
    torch.distributed.destroy_process_group()


@pytest.mark.slow
def test_is_exact_across_ranks(tmp_path):
    torch.multiprocessing.spawn(_check_on_rank, (tmp_path / "rendezvous",), nprocs=2)
