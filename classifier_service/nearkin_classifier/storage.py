"""A model as a version in a model folder. Each of its parts names what it stores."""

from collections.abc import Mapping

import numpy as np

from nearkin.errors import DamagedModel
from nearkin_classifier.model import Model
from nearkin_common.registry import Contents, Version


def contents_of(model: Model, evaluation: Mapping[str, float]) -> Contents:
    """Arrays and lists of text each get a file, and other values go in the manifest."""
    arrays, texts, details = {}, {}, {}
    for name, value in model.stored().items():
        if isinstance(value, np.ndarray):
            arrays[name] = value
        elif isinstance(value, list) and all(isinstance(each, str) for each in value):
            texts[name] = value
        else:
            details[name] = value
    examples = model.examples
    details |= {"rows": len(examples), "classes": len(examples.classes)}
    return Contents(examples.source, model.settings.stored(), evaluation, details, arrays, texts)


def load_model(version: Version) -> Model:
    contents = version.load()
    stored = {"source": contents.source, **contents.parameters, **contents.details}
    stored.pop("classes", None)  # the manifest's count of them; the names are among the texts
    try:
        return Model.load({**stored, **contents.arrays, **contents.texts})
    except KeyError as name:
        raise DamagedModel(
            f"the model version {version.path} is damaged: it has no {name}"
        ) from None
