"""Fitted models on disk: a folder holds versions, and one of them is current.

folder, version   what is stored, written through `disk` and served from `memory`
gate, facts       whether a new version may replace the current one
recipe            what a version was trained from, for `retraining` and for our `own` folders
"""

from nearkin_common.registry.folder import ModelFolder
from nearkin_common.registry.version import Contents, Part, Version

__all__ = ["Contents", "ModelFolder", "Part", "Version"]
