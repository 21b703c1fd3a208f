"""The options of `nearkin serve classifier` that stand in for another server's model settings."""

from dataclasses import dataclass
from typing import Annotated, Literal

from nearkin_common.serving.options import option

Output = Literal["predict", "predict_proba", "output-0"]

_PANEL = "Open Inference Protocol"


@dataclass(frozen=True)
class InferenceOptions:
    model_name: Annotated[
        str | None,
        option(
            "model-name",
            "What callers call the model. Default: its training table's name, such as iris.",
            "NAME",
            panel=_PANEL,
        ),
    ] = None
    model_version: Annotated[
        str | None,
        option(
            "model-version",
            "A version that callers ask for, and that stands for the current one.",
            "VERSION",
            panel=_PANEL,
        ),
    ] = None
    default_output: Annotated[
        Output,
        option(
            "default-output",
            "The output for a call that names none. KServe's callers expect output-0.",
            panel=_PANEL,
        ),
    ] = "predict"
