import pytest
import torch
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from uq_nlp.networks import LSTMEncoder
from uq_nlp.networks.lstm import without_hidden_float16


@pytest.mark.parametrize("bidirectional", [True, False])
def test_equals_a_packed_lstm(bidirectional):
    encoder = LSTMEncoder(20, 1, 4, 5, 2, bidirectional, dropout=0.5, piece_dropout=0.5).eval()
    reference = torch.nn.LSTM(4, 5, 2, batch_first=True, bidirectional=bidirectional)
    reference.load_state_dict(
        {
            name.replace("l0", f"l{depth}") + "_reverse" * direction: weight
            for depth, layer in enumerate(encoder.layers)
            for direction, lstm in enumerate(layer)
            for name, weight in lstm.state_dict().items()
        }
    )
    ids, lengths = torch.randint(20, (3, 6)), torch.tensor([6, 1, 4])
    mask = torch.arange(6) < lengths[:, None]
    packed = pack_padded_sequence(encoder.embedding(ids), lengths, batch_first=True, enforce_sorted=False)
    expected = pad_packed_sequence(reference(packed)[0], batch_first=True)[0]
    torch.testing.assert_close(encoder(ids, mask.long())[mask], expected[mask])


@pytest.mark.parametrize(("training", "share"), [(True, 0.25), (False, 0)])
def test_pieces_turn_unknown_in_training_only(training, share):
    encoder = LSTMEncoder(3, 1, 2, 2, 1, True, dropout=0, piece_dropout=0.25).train(training)
    seen = []
    encoder.embedding.register_forward_pre_hook(lambda _, inputs: seen.extend(inputs))
    encoder(torch.full((100, 100), 2), torch.ones(100, 100, dtype=torch.long))
    assert (seen[0] == 1).float().mean() == pytest.approx(share, abs=0.02)


@pytest.mark.parametrize(("asked", "stays_on"), [(torch.bfloat16, False), (torch.float16, True)])
def test_on_cuda_autocast_is_off_for_the_recurrence_unless_gradients_are_scaled(monkeypatch, asked, stays_on):
    monkeypatch.setattr(torch, "is_autocast_enabled", lambda device: True)
    monkeypatch.setattr(torch, "get_autocast_dtype", lambda device: asked)
    assert isinstance(without_hidden_float16(torch.device("cuda")), torch.autocast) != stays_on
