import pytest
from torch.utils.data import DistributedSampler

from uq_nlp.data.batching import WholeBatchSampler


@pytest.mark.parametrize("ranks", [2, 3, 8])
@pytest.mark.parametrize("rows", [1, 8, 9, 23])
def test_ranks_share_out_the_batches_of_one_process_and_take_as_many_steps(rows, ranks):
    lengths = [row * 7 % 5 for row in range(rows)]
    alone = list(WholeBatchSampler(range(rows), 4, False, lengths, False))
    shares = [
        WholeBatchSampler(DistributedSampler(lengths, ranks, rank, shuffle=False), 4, False, lengths, False)
        for rank in range(ranks)
    ]
    assert all(len(list(share)) == len(share) for share in shares)
    dealt = [batch for step in zip(*shares, strict=True) for batch in step]
    assert dealt[: len(alone)] == alone
    assert dealt[len(alone) :] == [alone[0][:1]] * (-len(alone) % ranks)
