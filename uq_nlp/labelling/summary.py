"""What a job guarantees, and how, in plain sentences."""

from collections.abc import Iterator

from uq_nlp import __version__
from uq_nlp.calibration.summary import percent
from uq_nlp.errors import quoted
from uq_nlp.labelling.results import Outcome
from uq_nlp.labelling.settings import JobSettings


def guarantee(settings: JobSettings) -> str:
    """It holds once the job is done."""
    parts = [
        f"at least {percent(recall)} of the rows of {label!r} have that label"
        for label, recall in settings.min_recall.items()
    ]
    if settings.max_error is not None:
        parts.insert(0, f"at most {percent(settings.max_error)} of all the file's rows have a wrong label")
    return f"With {percent(settings.confidence)} confidence, {', and '.join(parts)}."


def verdict(outcome: Outcome) -> Iterator[str]:
    facts = outcome.facts
    read = facts["num_read"]
    yield (
        f"A person read {read:,} of the {facts['num_texts']:,} distinct texts ({read / facts['num_texts']:.1%}). "
        f"Of the {facts['num_rows']:,} rows, {facts['num_by_person']:,} have a person's label, and "
        f"{facts['num_by_model']:,} the model's."
    )
    yield guarantee(outcome.settings) if facts["num_by_model"] else "No label rests on the model."
    if facts["num_skipped"]:
        yield f"Skipped rows ({facts['num_skipped']:,}) have no label. They count as no wrong one, and in no share."
    if facts["num_empty"]:
        yield f"Rows without text ({facts['num_empty']:,} more) have no label."


def limits(outcome: Outcome) -> Iterator[str]:
    facts = outcome.facts
    if not facts["num_by_model"]:
        return
    yield "A label is wrong if it is not the one that this person would give. Their own mistakes are not counted."
    if facts["most_wrong"] is None:
        yield "Nothing is guaranteed of the model's other mistakes."
    else:
        share = min(facts["most_wrong"] / facts["num_by_model"], 1)
        said = (
            f"Up to {facts['most_wrong']:,} rows may be wrong, which is {share:.1%} of those that the model labelled."
        )
        labelled = facts["num_by_person"] + facts["num_by_model"]
        rare = [
            label
            for label, one in outcome.shares.items()
            if one.share * labelled <= facts["most_wrong"] and label not in outcome.settings.min_recall
        ]
        yield said + (
            f" That is more than all the rows of {quoted(rare, 3)}: only min_recall protects one class." * bool(rare)
        )
    if facts["late_classes"]:
        yield (
            f"The model was frozen before {quoted(facts['late_classes'])} came up, and gives it to no row. The "
            "guarantee counts that as wrong, unless a row of the check that belongs there still has another label."
        )


def method(outcome: Outcome) -> str:
    """A paragraph for a methods section."""
    facts = outcome.facts
    settings = outcome.settings
    said = (
        f"The {facts['num_rows']:,} rows, with {facts['num_texts']:,} distinct texts, were labelled with "
        f"{len(outcome.classes)} classes, by uq_nlp {__version__}."
    )
    if facts["num_skipped"]:
        said += f" Of those rows, {facts['num_skipped']:,} were skipped, and have no label."
    if not facts["num_by_model"]:
        return f"{said} A person read every distinct text."
    encoder = settings.backbone.rpartition("/")[2]
    cheap = f", beside the answers in the column {settings.cheap_column!r}" if settings.cheap_column else ""
    finished = facts["num_read"] - facts["num_taught"] - len(outcome.state.sampled_texts)
    return (
        f"{said} A person labelled {facts['num_taught']:,} texts that were chosen by active learning. They trained a "
        f"classifier on the frozen encoder {encoder}{cheap}. The classifier was then fixed. Without seeing its "
        f"answers, the person labelled a simple random sample of {facts['num_sampled']:,} of the other rows. On "
        f"{facts['sampled_errors']:,} of them, they differed from it or skipped the text. "
        "By an exact hypergeometric bound, after Candes, Ilyas and Zrnic (2025), "
        "that sample determined how many of the classifier's surest answers could be kept: "
        f"{facts['num_by_model']:,} rows. "
        f"The person read the {finished:,} texts that remained. {guarantee(settings)} The classes' shares count the "
        "person's labels, and correct the classifier's by the sample. Their 95% intervals are from beta-binomial "
        "posteriors, stratified by the classifier's answer."
    )
