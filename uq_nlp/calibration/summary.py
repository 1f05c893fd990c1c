"""What a calibrator promises, for which unit and from how many rows, in plain sentences."""

from uq_nlp.calibration.calibrator import Calibrator
from uq_nlp.calibration.familiarity import CONFIDENCE


def promises(calibrator: Calibrator) -> str:
    options, items, certificate = calibrator.options, calibrator.items, calibrator.thresholds.certificate
    sentences, units = len(items.sentence_scores), len(set(items.unit.tolist()))
    item = "words" if calibrator.task.items_are_words else "texts"
    covered = {
        "overall": "entity words" if calibrator.has_entities else item,
        "class": f"each class's {item}",
        "sentence": "whole sentences",
    }[options.conformal_scope]
    is_exact = calibrator.guarantee == "exact"
    kind = "calibration" if is_exact else "cross-validated"
    source = f"{sentences:,} {kind} rows" + (f" in {units:,} groups" if units < sentences else "")
    said = f"On text like the {source}, sets hold the label of {_share(1 - options.conformal_alpha)} of {covered}"
    if options.unfamiliar_rate:
        said += f", and up to {_share(options.unfamiliar_rate)} of rows are flagged as unfamiliar"
    said += ", on average."
    answers = "entities" if calibrator.has_entities else item
    if certificate and options.max_error:
        total = len(items if items.entities is None else items.entities)
        about = "about " if units < len(items) or not is_exact else ""
        said += (
            f" With {about}{_share(options.max_error_confidence)} confidence, at most {_share(options.max_error)} of "
            f"the answered {answers} are wrong. In those rows, {certificate.answered:,} of {total:,} are answered."
        )
    elif options.max_error:
        said += f" Those rows cannot support max_error {options.max_error}, so nothing is answered."
    if not is_exact:
        said += " These promises are approximate. For exact ones, calibrate on a validation file."
    if calibrator.ood_score == CONFIDENCE and options.unfamiliar_rate:
        said += " This checkpoint flags by confidence alone: uq-nlp calibrate gives it its method's OOD score."
    return said


def _share(share: float) -> str:
    return f"{100 * share:.6g}%"
