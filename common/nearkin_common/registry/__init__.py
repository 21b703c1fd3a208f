"""Fitted models on disk: a folder holds versions, and one of them is current."""

from nearkin_common.registry.folder import ModelFolder
from nearkin_common.registry.version import Contents, Part, Version

__all__ = ["Contents", "ModelFolder", "Part", "Version"]
