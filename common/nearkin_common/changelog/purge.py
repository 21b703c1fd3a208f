"""Leaves nothing of erased subjects, such as forgotten users, in a model folder or its store."""

from typing import Any, NamedTuple

from nearkin.errors import DamagedModel, InvalidInput
from nearkin_common.changelog import location, schema
from nearkin_common.registry import ModelFolder
from nearkin_common.registry.recipe import Trainer

# The reasons of the errors that say that live changes have left too little to fit a model to.
_NOTHING_LEFT = ("NO_RATINGS_LEFT", "TOO_FEW_CLASSES")


class Purged(NamedTuple):
    refitted: list[str]  # versions
    removed: list[str]


def purge(trainer: Trainer[Any], folder: ModelFolder, store: str | None) -> Purged:
    """Have each version that holds one fitted again. One that is damaged, or would be empty, is
    removed."""
    purged = Purged([], [])
    with location.opened(folder, store) as log:
        without_erased = trainer.purger(log)
        for name in folder.version_names():
            try:
                if contents := without_erased(folder.version(name).load()):
                    folder.replace(name, contents)
                    purged.refitted.append(name)
            except (DamagedModel, InvalidInput) as error:
                if isinstance(error, InvalidInput) and error.reason not in _NOTHING_LEFT:
                    raise
                if name == folder.current_name():
                    raise InvalidInput(
                        f"cannot purge the current version, {name}: {error}; train a new one first",
                        reason=error.reason,
                    ) from error
                folder.remove(name)
                purged.removed.append(name)
        log.database.vacuum(schema.changes)
    return purged
