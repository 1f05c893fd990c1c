import numpy as np
import pytest
import torch
from scipy.sparse import csr_array
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import LogisticRegression
from torch.nn.functional import cross_entropy, normalize

from uq_nlp.data.character_ngrams import NUM_BUCKETS, ngram_buckets, ngram_frequencies, padded_ngrams
from uq_nlp.networks import ngram_head, token_head
from uq_nlp.networks.ngram_head import NgramHead
from uq_nlp.networks.text_head import fitted_shares
from uq_nlp.networks.token_head import TokenHead

MARKS = normalize(torch.randn(3, 16, generator=torch.Generator().manual_seed(1)))


def needles(count, length):
    """Texts of random tokens, of which the last tells the class."""
    target = torch.arange(count) % 3
    lengths = torch.randint(length // 2, length, (count,))
    texts = [normalize(torch.cat([torch.randn(n, 16), MARKS[k, None]])) for n, k in zip(lengths, target, strict=True)]
    return texts, target


def by_formula(weight, centre, texts):
    scores = [normalize(tokens.double() - centre) @ weight[:, :-1].T for tokens in texts]
    return torch.stack([one.logsumexp(0) - np.log(len(one)) for one in scores]) + weight[:, -1]


def test_the_token_head_finds_the_one_token_that_the_mean_drowns():
    (texts, target), (new, truth), head = needles(150, 100), needles(300, 100), TokenHead()
    head.fit(texts, target, 3, torch.ones(150))
    means, new_means = (torch.stack([tokens.mean(0) for tokens in part]) for part in (texts, new))
    assert LogisticRegression(C=100).fit(means, target).score(new_means, truth) < 0.6
    assert (head.of_texts(new).argmax(1) == truth).double().mean() > 0.97


def test_its_weights_are_the_formulas_mode():
    (texts, target), head, weights = needles(30, 8), TokenHead(), torch.rand(30)
    head.fit(texts, target, 3, weights)
    torch.testing.assert_close(head.of_texts(texts), by_formula(head.weight, head.centre, texts))

    def cost(weight):
        losses = cross_entropy(by_formula(weight, head.centre, texts), target, reduction="none")
        return losses @ weights.double() + token_head.PRIOR_PRECISION / 2 * weight.square().sum()

    at_mode, at_start = (torch.func.grad(cost)(weight).norm() for weight in (head.weight, 0 * head.weight))
    assert at_mode < at_start / 20


def test_windows_combine_exactly_and_an_effect_is_what_leaving_a_token_out_does():
    (texts, target), head = needles(30, 8), TokenHead()
    head.fit(texts, target, 3, torch.ones(30))
    windows, mask = normalize(torch.randn(3, 5, 16), dim=-1), torch.tensor([[1] * 5, [1, 1, 1, 0, 0], [1] * 5])
    members = torch.tensor([[1.0, 1, 0], [0, 0, 1]])
    whole = [windows[:2][mask[:2].bool()], windows[2]]
    logits = head(windows, mask, members)
    torch.testing.assert_close(logits, head.of_texts(whole))
    torch.testing.assert_close(
        head.effects(windows, mask, members)[1, 2], logits[0] - head.of_texts([whole[0][:-1]])[0], atol=1e-6, rtol=0
    )


def test_the_ngram_head_is_logistic_regression_on_tf_idf():
    generator = np.random.default_rng(0)
    target = np.arange(60) % 3
    counts = generator.poisson(0.4 + 1.5 * (np.arange(40) % 3 == target[:, None])).astype(np.float32)
    counts[:, 0] = np.arange(60) == 7
    head = NgramHead(40)
    head.fit(csr_array(counts), torch.from_numpy(target), 3, torch.ones(60))
    assert head.buckets.tolist() == list(range(1, 40))  # What one row alone has is not kept.
    features = TfidfTransformer().fit_transform(counts[:, 1:])
    due = LogisticRegression(C=1 / ngram_head.PRIOR_PRECISION, tol=1e-8).fit(features, target).predict_proba(features)
    logits = head(torch.arange(40).expand(60, -1), torch.from_numpy(counts))
    np.testing.assert_allclose(logits.softmax(-1), due, atol=0.01)
    torch.testing.assert_close(head.of_texts(csr_array(counts)), logits, atol=1e-5, rtol=0)


def test_ngrams_keep_their_buckets_and_know_no_case_space_or_digit():
    def bucket(run):
        hashed = 0
        for character in run:
            hashed = (hashed * 0x100000001B3 + ord(character)) % 2**64
        return hashed * 0x9E3779B97F4A7C15 % 2**64 >> 46

    assert NUM_BUCKETS == 2**18
    assert ngram_buckets("A😡c")[2].tolist() == [bucket(" a😡"), bucket("a😡c"), bucket("😡c ")]
    np.testing.assert_equal(ngram_frequencies(["Card\u00a0 4111", "lost"]), ngram_frequencies(["card 5920 LOST"]))
    buckets, frequencies = ngram_frequencies(["aaa"])
    assert frequencies[buckets == bucket("a")] == pytest.approx(1 + np.log(3))
    assert np.isfinite(padded_ngrams([[""], ["\ud800"], ["İ"]])["ngram_frequencies"]).all()


def test_the_shares_go_to_the_head_that_is_right():
    generator = np.random.default_rng(0)
    honest = 2 * generator.normal(size=(3000, 4))
    target = (honest + generator.gumbel(size=honest.shape)).argmax(1)
    logits = np.stack(
        [generator.normal(size=honest.shape), 2 * honest, -honest + generator.normal(size=honest.shape)], -1
    )
    usual = np.array([1.0, 0.1, 0.1])
    np.testing.assert_allclose(fitted_shares(logits, 0 * honest, target, usual), [0, 0.5, 0], atol=0.06)
    np.testing.assert_array_equal(fitted_shares(logits[:0], honest[:0], target[:0], usual), usual)
