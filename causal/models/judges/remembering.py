"""What a judge has worked out for each picture, kept so that another node need not ask again."""

import hashlib
from collections import OrderedDict
from typing import Any

from torch import Tensor

from ...pictures.tensors import to_bytes

MOST_PICTURES = 2048


class Notes:
    def __init__(self, most: int = MOST_PICTURES) -> None:
        self._most = most
        self._by_picture: OrderedDict[tuple[object, ...], dict[str, Any]] = OrderedDict()

    def of(self, picture: Tensor) -> dict[str, Any]:
        """The same dictionary for the same pixels, until newer pictures crowd it out."""
        key = (hashlib.sha256(to_bytes(picture).tobytes()).digest(), *picture.shape)
        self._by_picture.setdefault(key, {})
        self._by_picture.move_to_end(key)
        if len(self._by_picture) > self._most:
            self._by_picture.popitem(last=False)
        return self._by_picture[key]
