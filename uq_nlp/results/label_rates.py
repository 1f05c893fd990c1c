"""The `uq_nlp.results.rates` of texts with any number of labels. Importing this registers them."""

import numpy as np

from uq_nlp.calibration.multi_label import LabelDecisions
from uq_nlp.outputs import MultiLabelOutputs
from uq_nlp.results.intervals import Rate
from uq_nlp.results.rates import Answers, ClassRates, answers_of, class_rates, decided_rates, decision_rates, task_rates


def _among(is_hit: np.ndarray, is_counted: np.ndarray, outputs: MultiLabelOutputs) -> Rate:
    """From two ``[items, any]``, in the labelled items."""
    is_counted = is_counted & outputs.labelled[:, None]
    hits = np.bincount(outputs.unit, (is_hit & is_counted).sum(1))
    return Rate(hits, np.bincount(outputs.unit, is_counted.sum(1)))


@answers_of.register
def _answers(outputs: MultiLabelOutputs, decisions: LabelDecisions | None = None) -> Answers:
    """The predicted labels. Those that are applied count as answered."""
    is_given = outputs.prediction & outputs.labelled[:, None]
    item, label = is_given.nonzero()
    applied = outputs.prediction if decisions is None else decisions.applied
    names = np.array(outputs.labels, object)[label]
    return Answers(names, outputs.probs[is_given], outputs.is_true[is_given], applied[is_given], outputs.unit[item])


@task_rates.register
def _task_rates(outputs: MultiLabelOutputs) -> dict[str, Rate]:
    """Accuracy is the share of texts whose labels are all right."""
    precision = _among(outputs.is_true, outputs.prediction, outputs)
    recall = _among(outputs.widened(outputs.prediction), outputs.target == 1, outputs)
    return {
        "micro_f1": Rate(precision.hits + recall.hits, precision.totals + recall.totals),
        "micro_precision": precision,
        "micro_recall": recall,
        "accuracy": Rate.of(outputs.correct[outputs.labelled], outputs.unit[outputs.labelled]),
    }


@class_rates.register
def _class_rates(outputs: MultiLabelOutputs, decisions: LabelDecisions | None = None) -> list[ClassRates]:
    """A true label is answered wrongly if it is left off, and no person is asked."""
    is_true = outputs.target == 1
    is_predicted = outputs.widened(outputs.prediction)
    is_applied = is_in_set = is_kept = is_predicted
    if decisions is not None:
        is_applied, is_in_set, is_kept = map(
            outputs.widened, (decisions.applied, decisions.sets, ~decisions.is_left_off)
        )
    classes = []
    for index in np.flatnonzero((is_true | is_predicted)[outputs.labelled].any(0)):
        own = np.s_[:, [index]]
        rates = ClassRates(
            label=outputs.all_labels[index],
            recall=_among(is_predicted[own], is_true[own], outputs),
            coverage=_among(is_in_set[own], is_true[own] & (decisions is not None), outputs),
            answered_wrongly=_among(~is_kept[own], is_true[own], outputs),
            precision=_among(is_true[own], is_predicted[own], outputs),
            answered=_among(is_applied[own], is_predicted[own], outputs),
        )
        classes.append(rates)
    return sorted(classes, key=lambda one: (not one.recall.count, one.recall.value, -one.recall.count))


@decided_rates.register
def _decided_rates(decisions: LabelDecisions) -> dict[str, Rate]:
    outputs = decisions.scaled
    is_true = outputs.target == 1
    rates = {"unfamiliar": Rate.of(decisions.unfamiliar, outputs.unit)}
    if outputs.labelled.any():
        has_any = is_true.sum(1) > 0
        found = (outputs.widened(decisions.sets) & is_true)[has_any].sum(1) / is_true[has_any].sum(1)
        rates["conformal/recall"] = Rate.of(found, outputs.unit[has_any])
        rates["conformal/sentence_coverage"] = Rate.of(found == 1, outputs.unit[has_any])
    rates["conformal/empty"] = Rate.of(decisions.sets.sum(1) == 0, outputs.unit)
    if decisions.abstain is not None:
        rates["selective/answered"] = Rate.of(~decisions.abstain, outputs.unit)
    if decisions.abstain is not None and outputs.labelled.any():
        rates["selective/label_error"] = _among(~outputs.is_true, decisions.applied, outputs)
        rates["selective/label_recall"] = _among(outputs.widened(decisions.applied), is_true, outputs)
    return rates


@decision_rates.register
def _decision_rates(decisions: LabelDecisions) -> dict[str, Rate]:
    rates = _decided_rates(decisions)
    outputs = decisions.scaled
    none = Rate.of(np.zeros(0), np.zeros(0))
    promised = {"unfamiliar": rates["unfamiliar"], "coverage": rates.get("conformal/recall", none)}
    if decisions.abstain is not None:
        counts = (np.bincount(outputs.unit, given.sum(1)) for given in (decisions.applied, outputs.prediction))
        promised["answered"] = Rate(*counts)
        promised["error"] = rates.get("selective/label_error", none)
        promised["settled"] = rates["selective/answered"]
    return promised
