"""The cache of networks' outputs computes only what it lacks, and forgets what is least used."""

import torch

from causal.models.pretrained import InferenceCache


def test_only_missing_texts_are_computed_even_if_a_call_overflows_the_cache():
    cache, asked = InferenceCache(2), []

    def upper(texts):
        asked.append(texts)
        return map(str.upper, texts)

    assert cache.of_texts(list("abac"), upper) == list("ABAC")
    assert cache.of_texts(list("cab"), upper) == list("CAB")
    assert asked == [list("abc"), ["a"]]


def test_a_picture_is_known_by_its_8_bit_pixels_and_its_shape():
    cache, grey = InferenceCache(4), torch.full((2, 3, 3), 0.4)
    pictures = grey, grey + 1e-4, grey + 0.1, grey.view(3, 2, 3)
    assert [cache.of_picture(each, lambda _, n=n: n) for n, each in enumerate(pictures)] == [
        0,
        0,
        2,
        3,
    ]
