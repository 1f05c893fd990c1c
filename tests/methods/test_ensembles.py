import copy

import pytest
import torch

from tests.making import data_for, intents, ready, small, small_lstm, trainer
from tests.outside import MaxLogit, Smoothed
from uq_nlp.errors import InputError
from uq_nlp.methods import BayesianLSTM, Ensemble, LSTMEnsemble, SNGPTransformer, TransformerEnsemble


@pytest.mark.parametrize("name", ["LSTMEnsemble", "TransformerEnsemble"])
def test_each_member_is_a_sample_with_the_gradient_that_it_would_get_alone(backbones, name):
    method = small(name, backbones["bert"], num_members=3)
    data = ready(data_for(method, intents))
    method.connect(data)
    batch = next(iter(data.val_dataloader()))
    logits = method.eval().sample(batch).logits
    assert len(logits.unique(dim=0)) == 3
    torch.testing.assert_close(method(batch).exp(), logits.softmax(-1).mean(0))
    alone = copy.deepcopy(method.network[1])
    torch.nn.functional.cross_entropy(alone(batch), batch.target).backward()
    method.loss(batch).backward()
    torch.testing.assert_close(*([weight.grad for weight in one.parameters()] for one in (method.network[1], alone)))


def test_a_members_training_does_not_depend_on_the_others():
    def first_member(spoil_second):
        torch.manual_seed(0)
        method, data = small("LSTMEnsemble", None, max_grad_norm=0.05), ready(intents(train_size=96))
        method.connect(data)
        with torch.no_grad():
            method.network[1].head.weight *= 1000 if spoil_second else 1
        trainer().fit(method, datamodule=data)
        return method.network[0].state_dict()

    torch.testing.assert_close(first_member(True), first_member(False), rtol=0, atol=0)


def test_members_with_the_same_weights_still_have_their_own_dropout():
    method, data = LSTMEnsemble(num_members=2), ready(intents())
    method.connect(data)
    method.network[1].load_state_dict(method.network[0].state_dict())
    assert not torch.equal(*method.sample(next(iter(data.val_dataloader()))).logits)


def test_transformer_members_share_what_is_frozen_and_nothing_else(backbones):
    method = TransformerEnsemble(backbones["bert"], num_members=2, frozen_layers=1)
    method.connect(ready(data_for(method, intents)))
    first, second = (dict(member.named_parameters()) for member in method.network)
    assert {name for name in first if first[name] is not second[name]} == {
        name for name in first if ".layer.1." in name or name.startswith("head.")
    }


def connected(*bases):
    method, data = small_lstm(type("Mine", bases, {}), num_members=2), ready(intents())
    method.connect(data)
    return method.eval(), next(iter(data.val_dataloader()))


def test_each_member_has_the_baselines_loss():
    method, batch = connected(Ensemble, Smoothed)
    own = [torch.nn.functional.cross_entropy(one(batch), batch.target, label_smoothing=0.5) for one in method.network]
    torch.testing.assert_close(method.loss(batch), sum(own))


def test_the_baselines_scores_are_averaged_over_the_members():
    method, batch = connected(Ensemble, MaxLogit)
    prediction = method.sample(batch)
    torch.testing.assert_close(prediction.logits, torch.stack([member(batch) for member in method.network]))
    torch.testing.assert_close(prediction.scores["max_logit"], -prediction.logits.amax(-1).mean(0))


@pytest.mark.parametrize(
    ("bases", "message"),
    [
        ((Smoothed, LSTMEnsemble), "Name Ensemble before it"),
        ((Ensemble, SNGPTransformer), "SNGPTransformer cannot be in an Ensemble"),
        ((Ensemble, BayesianLSTM), "BayesianLSTM cannot be in an Ensemble"),
    ],
)
def test_what_cannot_be_done_for_each_member_is_refused(bases, message):
    with pytest.raises(InputError, match=message):
        type("Mine", bases, {})()
