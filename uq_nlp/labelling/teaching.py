"""A round of teaching: refit the model to the person's labels, and pick what to ask next."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from string import punctuation

import numpy as np
import torch
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

from uq_nlp.analysis.shortlist import Shortlist
from uq_nlp.calibration import Calibrator
from uq_nlp.data.unlabelled import name_rows
from uq_nlp.errors import DataWarning
from uq_nlp.io.files import whole_file
from uq_nlp.io.label_sets import label_set_of, split_cells
from uq_nlp.io.rows import Origin, Row
from uq_nlp.labelling.cheap_answers import CheapAnswers
from uq_nlp.labelling.settings import JobSettings
from uq_nlp.labelling.state import MODELS_FOLDER, State, forecasts_file
from uq_nlp.labelling.texts import Texts
from uq_nlp.methods.head_choice import HeadChoice
from uq_nlp.methods.head_fitting import Heads
from uq_nlp.methods.stored_frozen import StoredFrozen
from uq_nlp.networks.self_training import Pool
from uq_nlp.outputs import Outputs
from uq_nlp.outputs.probabilities import margins
from uq_nlp.scores import PREDICTIVES
from uq_nlp.tasks import Task

READINGS_FOLDER = "readings"
HEADS_FILE = f"{MODELS_FOLDER}/heads.pt"
WORDS_SHOWN = 3
MOST_CLUSTERED = 5000
REMEMBERED_ROUNDS = 5
SUREST = 50.0
CANDIDATES = 3
"""The picks are spread over this many times as many of the least sure texts."""


@dataclass(frozen=True)
class Fitted:
    """A round's model.

    Attributes:
        heads: Its heads.
        outputs: The calibrated ones for all the texts.
        forecasts: ``[texts, classes]``, its logits as its own folds would scale them.
    """

    heads: Heads
    outputs: Outputs
    forecasts: np.ndarray


class Teacher:
    """Runs the encoder once over a job's texts, and then fits and applies the frozen method's heads."""

    def __init__(self, folder: Path, settings: JobSettings, texts: Texts, progress: bool) -> None:
        self.folder = folder
        self.settings = settings
        self.texts = texts
        self.task = Task(settings.task)
        num_texts = len(texts.segments[0])
        self.frozen = StoredFrozen(
            folder / READINGS_FOLDER, settings.backbone, self.task, num_texts, settings.has_tokens
        )
        self.frozen.read(texts.segments, progress)

    def fit(self, state: State, labels: Sequence[str]) -> Fitted:
        taught = sorted(state.labelled.items())
        rows = [Row(self.texts.segments[text], list(answer), origin=Origin.PICKED) for text, answer in taught]
        descriptions = {label: description for label, description in state.classes.items() if description}
        with warnings.catch_warnings(action="ignore", category=DataWarning):
            choice = self.frozen.fit(rows or self._names(state), labels, descriptions, None if rows else self._pool)
        outputs = self.frozen.outputs(choice.fitting.heads, labels, self.texts.segments)
        probs = self._calibrated(outputs, choice, np.array([text for text, _ in taught]))
        outputs = replace(outputs, probs=probs, logits=None)
        forecasts = outputs.sample_logits()[:, 0].clip(-SUREST, SUREST)
        return Fitted(choice.fitting.heads, self._by_earlier_rounds(outputs, forecasts, state), forecasts)

    def _by_earlier_rounds(self, outputs: Outputs, forecasts: np.ndarray, state: State) -> Outputs:
        """Folds of picked rows make a model look less sure than it is. Forecasts that were then answered do not."""
        logits = []
        labels = []
        answers = state.labelled
        for earlier in [one for one in state.rounds if one.taught][-REMEMBERED_ROUNDS:]:
            with np.load(self.folder / earlier.forecasts) as stored:
                if stored["labels"].tolist() == list(outputs.labels):
                    is_answered = [text in answers for text in earlier.picks]
                    logits.append(stored["logits"][is_answered])
                    labels += [answers[text] for text in earlier.picks if text in answers]
        if not labels:
            return outputs
        given = outputs.rows(np.zeros(len(labels), int)).with_labels(labels)
        kind = Calibrator.of_task(self.task)
        scaling = kind.fit_scaling(np.concatenate(logits)[:, None], given.target, np.arange(len(labels)))
        return replace(outputs, probs=scaling(forecasts[:, None], outputs.target)[0])

    def keep(self, fitted: Fitted, model: str, picks: Sequence[int]) -> None:
        """Write a round's forecasts for its picks, and its heads in the place of the last round's."""
        labels = list(fitted.outputs.labels)
        with whole_file(self.folder / forecasts_file(model)) as scratch, scratch.open("wb") as file:
            np.savez(file, labels=labels, logits=fitted.forecasts[picks].astype(np.float32))
        with whole_file(self.folder / HEADS_FILE) as scratch:
            torch.save({"labels": labels, **fitted.heads.state_dict()}, scratch)
        vars(self).pop("_kept_heads", None)

    @cached_property
    def _kept_heads(self) -> tuple[list[str], Heads]:
        stored = torch.load(self.folder / HEADS_FILE, weights_only=True)
        return stored["labels"], Heads.from_state_dict(stored)

    def evidence(self, text: int, wanted: Sequence[str]) -> dict[str, list[tuple[int, int]]]:
        labels, heads = self._kept_heads
        words = self.frozen.explained(heads, labels, self.texts.segments[text])
        if words is None:
            return {}
        probs = self.frozen.outputs(heads, labels, [self.texts.segments[text]]).probs[0]
        evidence = {}
        for label in set(wanted).intersection(labels):
            found = self.task.evidence(words, self.task.cell_of(self.task.item_labels([label])[0]), labels, probs)
            found = [word for word in found if word["text"].strip(punctuation)]
            evidence[label] = [(word["start"], word["end"]) for word in found[:WORDS_SHOWN]]
        return evidence

    def _names(self, state: State) -> list[Row]:
        blank = [""] * (len(self.texts.segments[0]) - 1)
        return [replace(row, segments=[*row.segments, *blank]) for row in name_rows(state.classes)]

    @cached_property
    def _spread(self) -> np.ndarray:
        """Some texts from all over the file."""
        return np.random.default_rng([self.settings.seed, 1]).permutation(len(self.texts))[:MOST_CLUSTERED]

    @property
    def _pool(self) -> Pool | None:
        return None if self.task.has_label_sets else Pool(self._features(self._spread))

    def _features(self, texts: np.ndarray) -> torch.Tensor:
        return self.frozen.readings.features([self.texts.segments[text] for text in texts])

    def _calibrated(self, outputs: Outputs, choice: HeadChoice, taught: np.ndarray) -> np.ndarray:
        """By the held-out rows, if there are enough for folds. The guarantee does not rest on this."""
        held_out = choice.out_of_fold() if choice.fold_predictions else None
        if self.settings.cheap_column is None:
            if held_out is None:
                return outputs.probs
            kind = Calibrator.of_task(self.task)
            scaling = kind.fit_scaling(held_out.sample_logits(), held_out.target, held_out.unit)
            return scaling(outputs.sample_logits(), outputs.target)[0]

        cheap = CheapAnswers.of(self._cheap_cells, outputs.labels)
        logits = _logits(outputs)
        if held_out is None:
            logits = cheap.at_first(logits)
        else:
            texts = torch.from_numpy(taught[held_out.sentence])
            logits = cheap.stacked(logits, texts, _logits(held_out), torch.from_numpy(held_out.target).long())
        return PREDICTIVES[self.task](logits[None]).probs.numpy()

    @cached_property
    def _cheap_cells(self) -> list[list[str | None]]:
        rows = (self.texts.rows[row] for row in self.texts.first_row)
        cells = [row.columns.get(str(self.settings.cheap_column)) for row in rows]
        if not self.task.has_label_sets:
            return [[None if cell is None else str(cell)] for cell in cells]
        given = (Row([], label_set_of(cell, f"The column {self.settings.cheap_column!r}")) for cell in cells)
        return [row.labels for row in split_cells(given, list(self.settings.labels))]

    def picks(self, outputs: Outputs, is_open: np.ndarray, count: int, is_first: bool) -> list[int]:
        """At first the centres of clusters, and then the least sure texts. For a recall, the class's likeliest."""
        if is_open.sum() <= count:
            return np.flatnonzero(is_open).tolist()
        copies = self.texts.copies
        picks: list[int] = []
        wanted = list(self.settings.min_recall)
        if wanted:
            probs = outputs.probs[:, [outputs.labels.index(label) for label in wanted]].sum(1)
            is_only_for_recall = self.settings.max_error is None and not is_first
            likeliest = np.argsort(np.where(is_open, -probs * copies, 1), kind="stable")
            picks = likeliest[: count if is_only_for_recall else count // 2].tolist()
            is_open = is_open & ~np.isin(np.arange(len(is_open)), picks)
        if count > len(picks) and is_first:
            picks += self._one_of_each_cluster(self._spread[is_open[self._spread]], count - len(picks), None)
        elif count > len(picks):
            doubt = (1 - margins(outputs.probs, self.task)) * copies
            shortlist = Shortlist(CANDIDATES * count)
            texts = [" ".join(segments)[:2000] for segments in self.texts.segments]
            shortlist.add(np.where(is_open, doubt, -np.inf), texts, range(len(texts)))
            candidates = np.array([text for _, text in shortlist.best()])
            picks += self._one_of_each_cluster(candidates, count - len(picks), doubt[candidates])
        return picks

    def _one_of_each_cluster(self, texts: np.ndarray, count: int, priority: np.ndarray | None) -> list[int]:
        """That of the highest priority, or else the nearest to the centre."""
        if len(texts) <= count:
            return texts.tolist()
        given = self._features(texts)
        features = torch.nn.functional.normalize(given - given.mean(0)).numpy()
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # Texts can read alike.
            clusters = KMeans(count, n_init=1, max_iter=20, random_state=self.settings.seed).fit(features)
        if priority is None:
            priority = (features * clusters.cluster_centers_[clusters.labels_]).sum(1)
        order = np.argsort(-priority, kind="stable")
        first = np.sort(np.unique(clusters.labels_[order], return_index=True)[1])
        return texts[order[first]].tolist()


def _logits(outputs: Outputs) -> torch.Tensor:
    return torch.from_numpy(outputs.sample_logits()[:, 0]).float()
