"""A sentence-embedding model in ONNX. It is stored with the classifier, which so serves offline."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from nearkin.errors import InvalidInput, Unsupported, quoted
from nearkin.extras import require
from nearkin.progress import progress
from nearkin_classifier.encoders.tfidf import MAX_CHARACTERS
from nearkin_common.arrays import Floats
from nearkin_common.kernels import in_parallel

MAX_TOKENS = 256

_NETWORKS = ("onnx/model.onnx", "model.onnx")
_TOKENIZER, _POOLING = "tokenizer.json", "1_Pooling/config.json"
_PART = 64  # texts between two moves of the progress bar


@dataclass(frozen=True, eq=False)
class SentenceModel:
    name: str
    network: NDArray[np.uint8]  # the bytes of its files
    tokenizer: NDArray[np.uint8]
    pooling: str  # "mean" of the tokens, or "first" token

    @classmethod
    def open(cls, name: str) -> Self:
        """The model in a folder, or the one of this name on the Hugging Face Hub."""
        folder = Path(name).expanduser()
        is_local = folder.is_dir()
        folder = folder if is_local else _download(name)
        network = next((folder / n for n in _NETWORKS if (folder / n).is_file()), None)
        if network is None or not (folder / _TOKENIZER).is_file():
            raise InvalidInput(
                f"the embedding model {quoted(name)} needs {_TOKENIZER}, and "
                f"{' or '.join(_NETWORKS)}; name an ONNX export, such as Xenova/all-MiniLM-L6-v2"
            )
        try:
            options = folder / _POOLING
            pooling = json.loads(options.read_bytes()) if options.exists() else {}
            model = cls(
                folder.resolve().name if is_local else name,
                np.fromfile(network, np.uint8),
                np.fromfile(folder / _TOKENIZER, np.uint8),
                "first" if pooling.get("pooling_mode_cls_token") else "mean",
            )
            model.embed("a trial")
        except Unsupported:
            raise
        except Exception as error:  # neither library has a narrower base class
            raise InvalidInput(f"cannot run the embedding model {quoted(name)}: {error}") from error
        return model

    @cached_property
    def dimensions(self) -> int:
        return len(self.embed(""))

    def embed(self, text: str) -> Floats:
        """A vector of unit length. Texts run one by one, so none depends on its batch."""
        tokenizer, session, names = self._runtime
        ids = np.array([tokenizer.encode(text[:MAX_CHARACTERS]).ids], np.int64)
        inputs = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
        }
        vector = session.run(None, {name: inputs[name] for name in names})[0][0]
        if vector.ndim == 2:  # a row for each token
            vector = vector[0] if self.pooling == "first" else vector.mean(axis=0)
        return np.asarray(vector / max(np.linalg.norm(vector), 1e-12), np.float32)

    def embed_all(self, texts: Sequence[str]) -> Floats:
        vectors = np.empty((len(texts), self.dimensions), np.float32)
        with progress("Embedding texts", len(texts)) as advance:

            def fill(start: int) -> None:
                part = texts[start : start + _PART]
                vectors[start : start + _PART] = list(map(self.embed, part))
                advance(len(part))

            in_parallel(fill, range(0, len(texts), _PART))
        return vectors

    def stored(self) -> dict[str, Any]:
        files = {"network": self.network, "tokenizer": self.tokenizer}
        return files | {"embedding_model": self.name, "pooling": self.pooling}

    @classmethod
    def load(cls, stored: Mapping[str, Any]) -> Self:
        return cls(*(stored[n] for n in ("embedding_model", "network", "tokenizer", "pooling")))

    @cached_property
    def _runtime(self) -> tuple[Any, Any, list[str]]:
        """The tokenizer, the network's session, and the names of its inputs."""
        onnx, tokenizers = require("onnxruntime", "embeddings"), require("tokenizers", "embeddings")
        tokenizer = tokenizers.Tokenizer.from_str(self.tokenizer.tobytes().decode())
        tokenizer.padding, tokenizer.truncation = None, tokenizers.Truncation(MAX_TOKENS)
        options = onnx.SessionOptions()
        options.intra_op_num_threads = 1  # callers run side by side instead
        session = onnx.InferenceSession(self.network.tobytes(), options, ["CPUExecutionProvider"])
        return tokenizer.compile(), session, [each.name for each in session.get_inputs()]


def _download(name: str) -> Path:
    hub = require("huggingface_hub", "embeddings")
    require("huggingface_hub.utils", "embeddings").disable_progress_bars()
    repository = name if "/" in name else f"sentence-transformers/{name}"
    try:
        with progress(f"Fetching {repository}"):
            files = [*_NETWORKS, _TOKENIZER, _POOLING]
            return Path(hub.snapshot_download(repository, allow_patterns=files))
    except Exception as error:  # its own errors, and those of its HTTP library
        cause = str(error).partition("\n")[0]
        raise InvalidInput(
            f"the embedding model {quoted(name)} is no folder, and cannot be downloaded: {cause}"
        ) from error
