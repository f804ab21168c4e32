"""The two text models. Nothing else imports PyTorch, and this only does once a model is loaded."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from importlib.util import find_spec
from typing import Any

import numpy as np

from daews.arrays import Floats
from daews.errors import InputError

_TOKENS_AT_ONCE = 384
_MOST_TOKENS = 512


def require_extra() -> None:
    if not (find_spec("torch") and find_spec("transformers")):
        raise InputError("scoring text needs the text models; install them: pip install 'daews[grounding]'")


def use_threads(count: int) -> None:
    require_extra()
    import torch

    torch.set_num_threads(count)


def _fastest_dtype() -> str:
    """bfloat16 is several times as fast on a CPU that has instructions for it, and slower on any other."""
    import torch

    capabilities: Mapping[str, Any] = getattr(torch.cpu, "get_capabilities", dict)()  # older ones lack it
    return "bfloat16" if capabilities.get("avx512_bf16") else "float32"


class _Network:
    def __init__(self, name: str, kind: str) -> None:
        """`name` is a model on the Hugging Face Hub, or a folder. Neither may bring code or pickles."""
        require_extra()
        import transformers

        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        try:
            self.network = getattr(transformers, kind).from_pretrained(
                name, use_safetensors=True, trust_remote_code=False, dtype=_fastest_dtype()
            )
            self._tokenizer: Any = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
        except (OSError, ValueError) as error:
            raise InputError(
                f"cannot load the text model {name!r}; name one on the Hugging Face Hub, or a folder with "
                f"safetensors weights ({str(error).splitlines()[0]})"
            ) from None
        for module in self.network.modules():
            if hasattr(module, "pos_ebd_size") and hasattr(module, "disentangled_attention_bias"):
                module.register_forward_pre_hook(_near_positions_only, with_kwargs=True)

    def run(self, read: Callable[[Any, Any], Any], *texts: Sequence[str]) -> Floats:
        """A row of `read(output, attention mask)` for each text, or each pair of texts."""
        import torch

        longest = min(self._tokenizer.model_max_length, _MOST_TOKENS)
        encoded = self._tokenizer(*map(list, texts), truncation=True, max_length=longest)
        lengths = [len(ids) for ids in encoded["input_ids"]]
        order, results = np.argsort(lengths, kind="stable"), []
        with torch.inference_mode():
            for batch in _batches(order.tolist(), lengths):
                chosen = {key: [values[at] for at in batch] for key, values in encoded.items()}
                padded = self._tokenizer.pad(chosen, return_tensors="pt")
                results.append(read(self.network(**padded), padded["attention_mask"]).numpy())
        return np.concatenate(results)[np.argsort(order)].astype(float)


def _near_positions_only(attention: Any, args: Any, kwargs: Any) -> tuple[Any, Any]:
    """Leaves DeBERTa the relative positions that occur in this batch, which changes no result.

    It would weigh every token against all 512, and spend a third of its time on that.
    """
    positions = kwargs["rel_embeddings"]
    middle = len(positions) // 2
    attention.pos_ebd_size = span = min(args[0].shape[1], middle)
    return args, kwargs | {"rel_embeddings": positions[middle - span : middle + span]}


def _batches(by_length: list[int], lengths: list[int]) -> Iterator[list[int]]:
    """Texts of like length go together, so that little is spent on padding."""
    batch: list[int] = []
    for at in by_length:
        if batch and (len(batch) + 1) * lengths[at] > _TOKENS_AT_ONCE:
            yield batch
            batch = []
        batch.append(at)
    yield batch


class Embedder:
    def __init__(self, name: str) -> None:
        self._network = _Network(name, "AutoModel")

    def __call__(self, texts: Sequence[str]) -> dict[str, Floats]:
        """Each text's mean token vector, at unit length."""
        if not (distinct := list(dict.fromkeys(texts))):
            return {}
        sums = self._network.run(lambda out, mask: (out[0].float() * mask[..., None]).sum(1), distinct)
        return dict(zip(distinct, sums / np.linalg.norm(sums, axis=1, keepdims=True), strict=True))


class Entailer:
    def __init__(self, name: str) -> None:
        self._network = _Network(name, "AutoModelForSequenceClassification")
        classes = {label.lower(): at for at, label in self._network.network.config.id2label.items()}
        if not {"entailment", "contradiction"} <= classes.keys():
            raise InputError(
                f"{name!r} is no entailment model: it lacks the classes entailment and contradiction"
            )
        self._classes = [classes["entailment"], classes["contradiction"]]

    def __call__(self, pairs: Sequence[tuple[str, str]]) -> dict[tuple[str, str], Floats]:
        """For each premise and claim, the probabilities of entailment and of contradiction."""
        if not (distinct := list(dict.fromkeys(pairs))):
            return {}
        chances = self._network.run(
            lambda out, _: out.logits.float().softmax(-1), *zip(*distinct, strict=True)
        )
        return dict(zip(distinct, chances[:, self._classes], strict=True))
