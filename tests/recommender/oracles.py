"""The scorers' formulas in plain numpy. Each gives [history, items] contributions."""

import numpy as np
from scipy.stats import rankdata

from nearkin_recommender.scorers import rating


def dense(matrix, width):
    return matrix.scipy(width).toarray().astype(np.float64)


def histories_of(model):
    return model.aggregation.histories(model.users.events)


def cosine_parts(model, history, neighbors):
    """From the ratings alone."""
    r = dense(histories_of(model).matrix(histories_of(model).values), len(model.catalog))
    s = r.T @ r / np.outer(*[np.linalg.norm(r, axis=0)] * 2)
    if neighbors != "all":
        s[s < np.sort(s)[:, [-int(neighbors)]]] = 0
    return history.values[:, None] * (s.T / np.abs(s).sum(axis=1))[history.items]


def blend_parts(model, history, at):
    """From the fitted tables, for ratings up to 5."""
    _, items, values, times, _ = history
    age = rankdata(times).max() - rankdata(times)
    likes = np.maximum(0, (values - 3) * 2 / 3)
    recency = (0.05 + np.exp(-age / 5)) * np.exp(
        0.3 * (values - values.mean()) / model.scale.spread
    )
    recency *= values >= (model.scale.low + 5) / 2
    share = model.parameters["visit_share" if at - times[-1] < 3600 else "return_share"]

    def normalized(weights, scorer):
        parts = weights[:, None] * dense(scorer.table, len(model.catalog))[items]
        unseen = np.delete(parts.sum(axis=0), items)
        return parts / np.sort(unseen[unseen > 1e-9])[-10:].mean()

    ease, sequential = model.scorers
    parts = (1 - share) * normalized(likes, ease) + share * normalized(recency, sequential)
    return parts * (model.popularity.boost if at >= model.popularity.since else 1)


def rating_parts(model, user, at):
    """Kernel ridge regression, with the user's own ratings taken out of the items' statistics.

    Also gives each item's baseline.
    """
    histories, scale, fitted, size = (
        histories_of(model),
        model.scale,
        model.predictor,
        len(model.catalog),
    )
    _, items, values, times, _ = histories.user(user)
    left = dense(histories.matrix(rating.residuals(histories, scale, fitted.bias)), size)
    raters = np.delete(dense(histories.matrix(np.ones(len(histories.items))), size), user, axis=0)

    def cosine(columns, prior):
        units = columns / np.sqrt((columns**2).sum(axis=0) + prior)
        return units.T @ units

    w, r, c = rating._TIMED, cosine(np.delete(left, user, axis=0), 20), cosine(raters, 2)
    bias = fitted.bias - left[user] / (raters.sum(axis=0) + 5)
    k = w.constant + w.bias * np.outer(bias, bias)
    k += w.log_popularity * np.outer(fitted.log_popularity, fitted.log_popularity)
    k += w.residuals * r + w.raters * c + w.raters_cubed * c**3 + w.both * r * c

    def near(apart):
        terms = zip((w.minute, w.hour, w.month), (60, 3600, 30 * 86400), strict=True)
        return sum(weight * np.exp(-abs(apart) / period) for weight, period in terms)

    noise = np.diag(1 + w.rare_noise / (raters.sum(axis=0)[items] + 5))
    among = k[np.ix_(items, items)] + near(times - times[:, None]) + noise
    baselines = scale.mean + scale.spread * bias
    weights = np.linalg.solve(among, (k[:, items] + near(at - times)).T)
    return weights * (values - baselines[items])[:, None], baselines


def table_sums(sources, history):
    """[tables x weightings, items]: the ranker's features, for ratings from 1 to 5."""
    _, items, values, times, _ = history
    age, sure = rankdata(times).max() - rankdata(times), (values - 3).clip(0) * 2 / 3
    few, dozen = np.exp(-age / 2), np.exp(-age / 10)
    weights = np.array([age == 0, few, dozen, 1 + 0 * age, dozen * sure, sure]) * (values >= 3)
    weights /= np.sqrt(weights.sum(axis=1, keepdims=True).clip(1))
    depths, sums = 24 + (488 * weights[2]).astype(int), []
    for table, level in zip(sources.tables, sources.levels, strict=False):
        rows = dense(table, table.rows)[items]
        for row, item, depth in zip(rows, items, depths, strict=True):
            row[table.row(item)[0][depth:]] = 0
        sums.append(weights @ rows / level)
    return np.vstack(sums)


def network_scores(network, features):
    scaled = features * network.gains[:, None]
    z = scaled / (1 + np.abs(scaled)) ** 0.75
    units = np.maximum(network.hidden @ z + network.bias[:, None], 0)
    return network.direct @ z + network.output @ units + network.offset
