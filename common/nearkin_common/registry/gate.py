"""The release gate: a new version is served only if it is fit to replace the current one."""

import dataclasses
import shlex
from collections.abc import Callable, Sequence

from nearkin.errors import DamagedModel, HeldBack
from nearkin_common.registry.facts import Changes, Fact, Facts
from nearkin_common.registry.folder import ModelFolder
from nearkin_common.registry.recipe import Recipe
from nearkin_common.registry.version import Contents, Version


def release(
    folder: ModelFolder,
    contents: Contents,
    recipe: Recipe,
    facts: Callable[[Contents], Facts],
    *,
    force: bool,
) -> Version:
    """Store a new version, and make it current. Raises HeldBack if it is only stored."""

    def objection() -> str:
        current = folder.current_name()
        for name in [] if force or current is None else [current, *folder.fallbacks()]:
            try:
                served = folder.version(name)
                old = facts(served.load(in_place=True))
            except DamagedModel:  # servers fall back in the same way
                continue
            changes = _changes(recipe, Recipe.of(served), old)
            return "; ".join(objections(old, facts(contents), changes))
        return ""

    version = folder.publish(contents, dataclasses.asdict(recipe), objection)
    if version.name in folder.held_back():
        raise held_back(folder, version.name)
    return version


def held_back(folder: ModelFolder, name: str) -> HeldBack:
    cause, current = folder.held_back()[name], folder.current_name()
    return HeldBack(
        f"{name} is stored but held back, and {current} stays current: {cause}. If that is as you "
        f"meant, serve it with: nearkin promote {shlex.quote(str(folder.path))} {name}",
        version=name,
        current=current,
        cause=cause,
    )


def objections(old: Facts, new: Facts, changes: Changes) -> list[str]:
    """How `new` is worse than `old`, other than by the user's own `changes`."""

    def compare(before: Sequence[Fact], after: Sequence[Fact]) -> list[str]:
        earlier = {fact.name: fact for fact in before}
        judged = (f for f in after if f.name in earlier and changes.keys().isdisjoint(f.set_by))
        return [how for fact in judged if (how := fact.worse_than(earlier[fact.name], changes))]

    plain = compare([*old.sizes, *old.interface], [*new.sizes, *new.interface])
    return plain or compare(old.scores, new.scores)


def _changes(new: Recipe, old: Recipe | None, facts: Facts) -> Changes:
    """The options given now with another value than before. To leave one out is no such change."""
    if old:
        given = old.options
    else:  # it recorded none; most likely its columns were named as they are now
        given = {name: value for name, value in new.options.items() if name.endswith("_column")}
    changes = {}
    for name, value in new.options.items():
        if isinstance(value, list):
            if added := [each for each in value if each not in given.get(name, [])]:
                changes[name] = added
        elif value != given.get(name) and str(value) != str(facts.settings.get(name)):
            changes[name] = value
    return changes
