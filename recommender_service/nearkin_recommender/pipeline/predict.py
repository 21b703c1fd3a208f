"""Predicted ratings, by themselves or beside the items of a list."""

from collections.abc import Sequence

import numpy as np

from nearkin.errors import Unsupported
from nearkin_common.arrays import Doubles, Floats
from nearkin_recommender.model import Model
from nearkin_recommender.pipeline.query import Context, Picks


def add_ratings(model: Model, context: Context, picks: Picks) -> Picks:
    """The cosine method's lists get none, as its scores are not on the scale of ratings."""
    if not context.query.predict:
        return picks
    check_rated(model)
    if not model.predictor:
        return picks
    return picks._replace(ratings=predict(model, context, picks.items)[0].tolist())


def predict(
    model: Model, context: Context, items: Sequence[int], explain: bool = False
) -> tuple[Doubles, Floats | None]:
    """The ratings; with `explain`, also [history, items] what each history item adds."""
    check_rated(model)
    query, _, history, trained, _ = context
    targets = np.array(items, np.int32)
    if model.predictor:
        return model.predictor.predict(history, trained(), targets, query.at, explain)
    (textbook,) = model.scorers  # it takes its scores for ratings
    scores = textbook.score(history, targets).astype(np.float64)
    return scores, textbook.explain(history, targets) if explain else None


def check_rated(model: Model) -> None:
    if not model.scale.is_rated:
        raise Unsupported(
            f"this model was trained on {model.scale.feedback}, so it has no ratings to predict; "
            "ask for recommendations, whose scores rank the items",
            reason="NO_RATINGS",
        )
