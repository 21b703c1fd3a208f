"""A model folder keeps the spelling of its ids, as its store knows users by that.

The first release read a workbook's 00001 as 1. So its folders go on doing that, and take 00001 in a
request for 1.
"""

import re
from contextlib import suppress
from dataclasses import replace

from nearkin.errors import NearkinError
from nearkin.plugins import Data
from nearkin.recommender.options import RecommenderOptions
from nearkin_common.registry import ModelFolder, Version
from nearkin_common.registry.recipe import Recipe
from nearkin_recommender.model import Model
from nearkin_recommender.release import trainer

LEADING_ZEROS = re.compile(r"^0+(?=[0-9]+$)")

_WORKBOOKS = (".xlsx", ".xlsm", ".ods")


def keeping_spelling(
    folder: ModelFolder, data: Data, options: RecommenderOptions
) -> RecommenderOptions:
    """`options`, without cell formats if the folder's ids were read without them."""
    is_bare = False
    with suppress(NearkinError):  # a folder that is new, or damaged
        version = folder.current()
        files = [version.manifest["source"], *(f[0] for f in trainer.recipe(data, options).stamp)]
        may_be_workbook = any(name.lower().endswith((*_WORKBOOKS, ".zip")) for name in files)
        is_bare = _ignored_formats(version, may_be_workbook)
    return replace(options, cell_formats=False) if is_bare else options


def has_lost_zeros(version: Version, model: Model) -> bool:
    """Whether its ids are a workbook's numbers, which people may see with zeros in front."""
    if not (model.source.lower().endswith(_WORKBOOKS) and _ignored_formats(version, True)):
        return False
    return not any(map(LEADING_ZEROS.match, [*model.users.ids, *model.catalog.ids]))


def _ignored_formats(version: Version, if_first_release: bool) -> bool:
    recipe = Recipe.of(version)
    return if_first_release if recipe is None else recipe.options.get("cell_formats") is False
