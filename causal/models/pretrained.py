"""Loading a transformers model whole. Left to itself, it fills missing weights at random."""

from typing import Any

from ..errors import CausalError


def load_whole(kind: Any, source: str, **options: Any) -> Any:
    network, loading = kind.from_pretrained(
        source, use_safetensors=True, trust_remote_code=False, output_loading_info=True, **options
    )
    if loading["missing_keys"]:
        raise lacking(source, min(loading["missing_keys"]))
    return network


def lacking(source: str, weight: str) -> CausalError:
    return CausalError(f"{source} lacks the weight {weight}. Download it again.")
