"""What a study's numbers support, and what should give a reader pause, in plain sentences."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from uq_nlp.errors import quoted
from uq_nlp.outputs import LENGTH
from uq_nlp.study.layout import TableLayout
from uq_nlp.study.report import measures
from uq_nlp.study.report.measures import Measure, entropy_parts, summary
from uq_nlp.study.report.runs import Corpus, RunResult, Study
from uq_nlp.study.significance import ASO_RUNS, runs_needed

SHARED_SETTINGS = ("num_bins", "alpha", "aggregation", "conformal_alpha", "conformal_score", "conformal_scope")


def findings(study: Study) -> dict[str, list[str]]:
    """For each corpus, what the list is about, and its entries."""
    return {heading: entries for heading, *entries in map(_on_corpus, study.corpora)}


def _on_corpus(corpus: Corpus) -> Iterator[str]:
    methods = corpus.at(corpus.main_size)
    counts = sorted(map(len, methods.values()))
    seeds = (
        f"{counts[0]} to {counts[-1]} seeds" if counts[0] < counts[-1] else f"{counts[0]} seed" + "s" * (counts[0] > 1)
    )
    yield f"On {corpus.name}, with {corpus.main_size:,} training sentences and {seeds}:"
    task = measures.task_score(corpus)
    calibration = measures.calibration(corpus)
    detection = [measures.AUROC.on(split) for split in corpus.splits[1:]]
    for measure in (task, calibration, *detection):
        if sentences := list(_on_measure(measure, methods)):
            yield " ".join(sentences)
    yield from _on_seeds(counts)
    yield from _on_size(corpus, [task, calibration, *detection[:1]])
    shares = [
        parts[1] / sum(parts) for runs in methods.values() if (parts := entropy_parts(runs, "test")) and sum(parts)
    ]
    if shares:
        span = " to ".join(dict.fromkeys(f"{share:.0%}" for share in (min(shares), max(shares))))
        yield f"Where a method can split it, {span} of the uncertainty on the test set is model uncertainty."


def _name(measure: Measure) -> str:
    title = measure.title if measure.title.isupper() else measure.title[0].lower() + measure.title[1:]
    return title + f" on {measure.split}" * (measure.split != "test")


def _lead(a: float, b: float) -> float:
    """How far one mean lies above another. Means of equal totals can differ by rounding, which is no lead."""
    return 0.0 if math.isclose(a, b, rel_tol=1e-12) else a - b


def _on_measure(measure: Measure, methods: Mapping[str, Sequence[RunResult]]) -> Iterator[str]:
    means = {name: mean for name, runs in methods.items() if (mean := measure.mean(runs)) is not None}
    if not means:
        return
    comparison = measure.compare(methods)
    best = comparison.best if comparison else next(iter(means))
    figure = summary(measure.values(methods[best]), measure.decimals)
    if comparison is None:
        yield f"{best} has {_name(measure)} {figure}."
    else:
        others = list(comparison.p_values)
        tied = [name for name in others if not _lead(means[name], means[best])]
        if tied:  # Only the mean is shared, not the spread.
            figure = summary([means[best]], measure.decimals)
        lead = f"{' and '.join([best, *tied])} {'share' if tied else 'has'} the best mean {_name(measure)} ({figure})"
        by_aso = [name for name in others if comparison.beats(best, name)]
        if by_aso or comparison.rejected:
            tests = f"{_some(by_aso, others)} by the ASO test"
            if by_aso == comparison.rejected:
                tests += " and by the permutation test"
            elif comparison.can_reject:
                tests += f", and {_some(comparison.rejected, others)} by the permutation test"
            yield f"{lead}; {best if tied else 'it'} beats {tests}."
        elif comparison.can_reject or any(comparison.eps_min[best, name] is not None for name in others):
            yield f"{lead}, but no test tells {best if tied else 'it'} from another method."
        else:
            yield f"{lead}."
    if measure.title == measures.AUROC.title and means[best] < 0.5:
        yield "That is worse than chance: the methods are more certain there than on the test set."
    by_length = measure.on(str(measure.split), LENGTH).mean(methods[best]) if "{}" in measure.key else None
    if by_length is not None:
        verdict = "which no method's headline score beats" if _lead(by_length, means[best]) >= 0 else None
        yield f"Length alone has {by_length:.3f}{f', {verdict}' if verdict else ''}."


def _some(names: Sequence[str], of: Sequence[str]) -> str:
    if len(of) > 1 and len(names) == len(of):
        return "every other method"
    if not names:
        return "no method"
    return " and ".join(names) if len(names) < 3 else f"{len(names)} of the {len(of)} others"


def _on_seeds(counts: Sequence[int]) -> Iterator[str]:
    if len(counts) < 2:
        return
    needed = runs_needed(len(counts))
    test = f"the permutation test needs {needed} of each" if needed else "the permutation test needs fewer methods"
    if counts[-2] < ASO_RUNS and (not needed or counts[-2] < needed):
        yield f"These are too few seeds to tell the methods apart: ASO needs {ASO_RUNS} of each, and {test}."
    elif counts[0] < ASO_RUNS:
        yield f"ASO gives no verdict on a method with fewer than {ASO_RUNS} seeds, which are too few for it."
    elif not needed or counts[-1] < needed:
        yield f"These are too few seeds for the permutation test ever to reject ({test}), and ASO alone is too eager."


def _on_size(corpus: Corpus, chosen: Sequence[Measure]) -> Iterator[str]:
    least = corpus.sizes[0]
    most = corpus.sizes[-1]
    small = corpus.at(least)
    large = corpus.at(most)
    parts: list[str] = []
    for measure in chosen if least < most else []:
        pairs = [(measure.mean(runs), measure.mean(large.get(name, []))) for name, runs in small.items()]
        changes = [_lead(after, before) for before, after in pairs if before is not None and after is not None]
        better = sum(change > 0 if measure.better == "higher" else change < 0 for change in changes)
        parts += [f"{_name(measure)} for {better} of {len(changes)}" + " methods" * (not parts)] * bool(changes)
    if parts:
        yield f"Going from {least:,} to {most:,} sentences improves the mean {', '.join(parts)} (not tested)."


def cautions(study: Study, layout: TableLayout) -> list[str]:
    """What is missing, and what makes runs hard to compare. These go wherever the tables do."""
    found = []
    if study.missing:
        done = study.planned - len(study.missing)
        found.append(f"The study is unfinished: {done} of its {study.planned} runs stand behind these figures.")
    if empty := [key for key in layout.columns if not measures.column(key, key).values(study.results)]:
        found.append(f"No run has the table's columns {quoted(empty)}, which are left out.")
    if samples := [corpus.name for corpus in study.corpora if corpus.is_sample]:
        found.append(f"The text and labels of {quoted(samples)} are model-written. The figures say nothing of quality.")
    for corpus in study.corpora:
        keys = [f"settings/{name}" for name in SHARED_SETTINGS] + [f"{split}/num_items" for split in corpus.splits]
        uneven = [key for key in keys if len({run.metrics[key] for run in corpus.results if key in run.metrics}) > 1]
        own = [run for run in corpus.results if run.metrics.get("settings/model") != "external"]
        if len({run.metrics.get("settings/data/test") for run in own}) > 1:
            uneven.append("the test rows")
        if uneven:
            found.append(f"On {corpus.name}, the runs differ in {quoted(uneven)}, so their figures are not comparable.")
        if folded := {run.method: 0 for run in corpus.results if run.metrics.get("fitted/guarantee") == "approximate"}:
            found.append(
                f"On {corpus.name}, cross-validation calibrates {quoted(folded)}, so the promises of sets and "
                "abstention are approximate."
            )
        if len(hardware := {run.record.hardware for run in corpus.results if run.record}) > 1:
            found.append(f"On {corpus.name}, times come from different hardware: {quoted(sorted(map(str, hardware)))}.")
    for reason, count in Counter(study.ignored.values()).items():
        name = next(name for name, own in study.ignored.items() if own == reason)
        found.append(f"{name} is left out{f', with {count - 1} more' if count > 1 else ''}. {reason}")
    return found


def run_warnings(study: Study) -> list[tuple[str, int]]:
    """What the runs warned of, each with the number of runs."""
    messages = (f"{run.corpus}: {message}" for run in study.results if run.record for message in run.record.warnings)
    return Counter(messages).most_common()
