"""An evaluation in sentences, for the terminal and for the report."""

from collections.abc import Iterator
from typing import NamedTuple

from nearkin.errors import quoted
from nearkin_classifier.evaluation.forecasts import COVERAGE
from nearkin_classifier.evaluation.metrics import Evaluation

CLASS_MEASURES = (
    "Precision is how often that answer is right, recall how much of the class is found, and F1 "
    "their harmonic mean."
)


class Measure(NamedTuple):
    name: str
    value: str
    meaning: str


def verdict(result: Evaluation) -> list[str]:
    """A sentence on the model against its baseline, and then the figures behind it."""
    verdict, two = result.verdict, result.forecasts.two_classes
    lead, majority = verdict.lead, quoted(verdict.baseline)
    sentences = [
        f"The model {verdict.phrase} always answering {majority}, the most frequent class.",
        f"It is right on {result.accuracy:.1%} of held-out rows, against {result.baseline:.1%}. "
        f"The difference is {100 * lead.value:+.1f} points "
        f"(95% interval {100 * lead.low:+.1f} to {100 * lead.high:+.1f}).",
    ]
    if two and verdict.outcome in ("tie", "loss"):
        sentences.append(
            f"To find {quoted(two.positive)} by its probability, go by the AUC instead: "
            f"{two.auc:.3f}, where a guess gets 0.5."
        )
    return sentences


def method(result: Evaluation) -> str:
    if cut := result.cut:
        return (
            f"Tested on the rows with {cut.feature} from {cut.start} on, trained on earlier ones."
        )
    if len(result.splits) == 1:
        return "Tested in one random split, which trained on 66% of the rows."
    return (
        f"Tested in {len(result.splits):,} random splits, which each trained on 66% of the rows. "
        f"Their accuracy varies by ± {result.spread:.1%}."
    )


def measures(result: Evaluation) -> Iterator[Measure]:
    forecasts, (low, high) = result.forecasts, result.interval
    yield Measure(
        "Accuracy",
        f"{result.accuracy:.1%}",
        f"How often the answer is right (95% interval {low:.1%} to {high:.1%}).",
    )
    if (other := result.alternative) and other.cut:
        meaning = "Accuracy with {} from {} on, after training on earlier rows.".format(*other.cut)
        yield Measure("On later rows", f"{other.accuracy:.1%}", meaning)
    elif other:
        meaning = "Accuracy when earlier and later rows are mixed, which flatters it."
        yield Measure("On random splits", f"{other.accuracy:.1%}", meaning)
    yield Measure(
        "Baseline",
        f"{result.baseline:.1%}",
        "The accuracy of always answering the most frequent class.",
    )
    yield Measure(
        "Balanced accuracy",
        f"{result.balanced_accuracy:.1%}",
        "Accuracy with every class counting the same, however rare.",
    )
    if two := forecasts.two_classes:
        name = quoted(two.positive)
        yield Measure(
            "AUC",
            f"{two.auc:.3f}",
            f"How often a row of {name} ranks above another; a guess gets 0.5.",
        )
        yield Measure(
            "Average precision",
            f"{two.average_precision:.3f}",
            f"Precision for {name} over all thresholds; a guess gets {two.share:.3f}.",
        )
    yield Measure(
        "Brier score",
        f"{forecasts.brier:.3f}",
        "The squared error of the probabilities, from 0 at best to 2.",
    )
    yield Measure(
        "Calibration error",
        f"{forecasts.calibration_error:.1%}",
        "How far a probability is from how often it comes true.",
    )
    yield Measure(
        "Coverage",
        f"{forecasts.coverage:.1%}",
        f"How often the plausible labels ({forecasts.plausible_labels:.2f} a row) hold the right "
        f"one, at {COVERAGE}.",
    )
