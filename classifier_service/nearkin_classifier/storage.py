"""A model as a version in a model folder. Each of its parts names what it stores."""

from collections.abc import Mapping

import numpy as np

from nearkin_classifier.live.changes import Included
from nearkin_classifier.model import Model
from nearkin_common.arrays import Longs
from nearkin_common.registry import Contents, Part, Version

GROUPS = "groups"


def contents_of(
    model: Model,
    evaluation: Mapping[str, float],
    tested: int = 0,
    included: Included | None = None,
    groups: Longs | None = None,
) -> Contents:
    """Arrays and lists of text each get a file, and other values go in the manifest.

    `tested` is the number of independent rows that `evaluation` rests on. `groups` are those
    that the user gave, which a purge needs in order to fit the model again.
    """
    arrays = {} if groups is None else {GROUPS: groups}
    texts, details = {}, included.stored() if included else {}
    for name, value in model.stored().items():
        if isinstance(value, np.ndarray):
            arrays[name] = value
        elif isinstance(value, list) and all(isinstance(each, str) for each in value):
            texts[name] = value
        else:
            details[name] = value
    examples = model.examples
    details |= {"rows": len(examples), "classes": len(examples.classes)}
    details |= {"tested": tested} if tested else {}
    settings = model.settings.stored()
    return Contents(examples.source, settings, evaluation, details, arrays, texts)


def load_model(version: Version) -> Model:
    return model_of(version.load())


def model_of(contents: Contents) -> Model:
    stored = Part(contents.details, source=contents.source, format=contents.format)
    stored.update(contents.parameters)
    stored.pop("classes", None)  # the manifest's count of them; the names are among the texts
    stored.update({**contents.arrays, **contents.texts})
    return Model.load(stored)
