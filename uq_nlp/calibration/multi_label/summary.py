"""What a multi-label calibrator promises, in plain sentences."""

from collections.abc import Iterator

from uq_nlp.calibration.multi_label.calibrator import MultiLabelCalibrator
from uq_nlp.calibration.summary import on_max_error, on_sets, percent, sets_hold


@on_sets.register
def _on_sets(calibrator: MultiLabelCalibrator) -> Iterator[str]:
    share = percent(calibrator.thresholds.coverage)
    covered = {
        "overall": f"{share} of a text's labels",
        "class": f"each label for {share} of its texts",
        "sentence": f"all the labels of {share} of the texts that have any",
    }
    yield sets_hold(calibrator, covered[calibrator.options.conformal_scope])


@on_max_error.register
def _on_max_error(calibrator: MultiLabelCalibrator) -> Iterator[str]:
    options = calibrator.options
    certificate = calibrator.thresholds.certificate
    if options.max_error is None:
        yield f"A label is applied above a probability of {calibrator.label_threshold:.3g}, with no bound on its error."
    elif certificate is None:
        yield f"Those rows cannot support max_error {options.max_error}, so no label is applied."
    else:
        yield (
            f"With about {percent(options.max_error_confidence)} confidence, at most {percent(options.max_error)} of "
            f"the applied labels are wrong. Those rows have {calibrator.items.is_true.sum():,} labels, and "
            f"{certificate.answered:,} are applied."
        )
