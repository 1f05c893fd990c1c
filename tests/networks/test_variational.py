import pytest
import torch

from uq_nlp.networks.variational import FixedDropout, RecurrentDropoutLSTM, VariationalLSTMEncoder


def encoder(**shares):
    sizes = {"vocab_size": 50, "unk_id": 0, "embedding_size": 16, "hidden_size": 16, "num_layers": 2}
    shares = {"dropout": 0, "recurrent_dropout": 0, "piece_dropout": 0} | shares
    return VariationalLSTMEncoder(bidirectional=True, **sizes, **shares)


@pytest.mark.parametrize("training", [True, False])
def test_a_mask_holds_for_all_steps_and_keeps_the_mean(training):
    masks = FixedDropout(0.25).train(training)(torch.ones(3, 7, 4000))
    assert torch.equal(masks, masks[:, :1].expand_as(masks))
    assert masks.unique().tolist() == pytest.approx([0, 4 / 3])
    assert masks.mean().item() == pytest.approx(1, abs=0.03)
    assert torch.equal(masks[0], masks[1]) != training


def test_masking_the_weights_columns_is_masking_the_state_at_every_step():
    layer, inputs = RecurrentDropoutLSTM(3, 8, share=0.5).eval(), torch.randn(2, 6, 3)
    cell = torch.nn.LSTMCell(3, 8)
    cell.load_state_dict({name.removesuffix("_l0"): weight for name, weight in layer.lstm.state_dict().items()})
    torch.manual_seed(1)
    mask = torch.nn.functional.dropout(torch.ones(8), 0.5)
    assert mask.unique().tolist() == [0, 2]
    hidden, memory, expected = torch.zeros(2, 8), torch.zeros(2, 8), []
    for step in inputs.unbind(1):
        hidden, memory = cell(step, (hidden * mask, memory))
        expected.append(hidden)
    torch.manual_seed(1)
    outputs = layer(inputs)[0]
    torch.testing.assert_close(outputs, torch.stack(expected, 1))
    outputs.sum().backward()
    assert torch.equal(layer.lstm.weight_hh_l0.grad.any(0), mask > 0)


def test_a_dropped_type_is_dropped_wherever_it_occurs():
    pieces = torch.arange(1, 50).repeat(2, 3)
    dropped = (encoder(piece_dropout=0.5).eval().drop_pieces(pieces) == 0).view(6, 49)
    assert 10 < dropped[0].sum() < 40
    assert (dropped == dropped[0]).all()


def test_every_layers_inputs_and_the_outputs_lose_the_same_features_at_every_step():
    network, seen = encoder(dropout=0.5).eval(), []
    for layer in network.layers:
        layer[0].register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0]))
    seen.append(network(torch.randint(50, (2, 9)), torch.ones(2, 9, dtype=torch.long)))
    assert len(seen) == 3
    for states in seen:
        assert 0 < (states == 0).float().mean() < 1
        assert ((states == 0) == (states[:, :1] == 0)).all()


@pytest.mark.parametrize("share", ["dropout", "recurrent_dropout", "piece_dropout"])
def test_each_kind_of_mask_is_drawn_in_evaluation(share):
    network, inputs = encoder(**{share: 0.5}).eval(), (torch.randint(50, (2, 9)), torch.ones(2, 9, dtype=torch.long))
    assert not torch.equal(network(*inputs), network(*inputs))
