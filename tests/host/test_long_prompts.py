"""Long and weighted prompts on CLIP's real tokenizer, inside ComfyUI and outside it."""

from functools import partial
from pathlib import Path
from types import SimpleNamespace

import comfy.sd1_clip
import pytest
import torch
import transformers

from causal_edit.causal.graph import read_graph
from causal_edit.causal.inference import World
from causal_edit.causal.models.encoding import encode_plan
from causal_edit.causal.models.sdxl import encode_text
from causal_edit.causal.planning.planner import make_plan
from causal_edit.nodes.host.conditioning import TextEncoder

GRAPH = """weather -> umbrella
weather: sunny "sunny", rainy "on a grey and rainy day"
umbrella: no "", yes "holding an umbrella"
"""


class SmallClip(comfy.sd1_clip.ClipTokenWeightEncoder):
    """The host's tokenizer and weighting, around two narrow layers."""

    def __init__(self):
        torch.manual_seed(0)
        sizes = {"hidden_size": 8, "intermediate_size": 8, "projection_dim": 8}
        config = transformers.CLIPTextConfig(**sizes, num_attention_heads=2, num_hidden_layers=2)
        self.network = transformers.CLIPTextModelWithProjection(config).eval()
        self.tokenizer = comfy.sd1_clip.SDTokenizer()
        self.special_tokens = {"start": 49406, "end": 49407, "pad": 49407}

    def encode(self, tokens):
        output = self.network(torch.tensor(tokens), output_hidden_states=True)
        return output.hidden_states[-2], output[0]

    def tokenize(self, text):
        return {"l": self.tokenizer.tokenize_with_weights(text)}

    def encode_from_tokens_scheduled(self, tokens):
        context, pooled = self.encode_token_weights(tokens["l"])
        return [[context, {"pooled_output": pooled}]]


@pytest.fixture(scope="module")
def encoders():
    clip = SmallClip()
    folder = Path(comfy.sd1_clip.__file__).with_name("sd1_tokenizer")
    tokenizer = transformers.CLIPTokenizer.from_pretrained(folder, model_max_length=77)
    parts = {"tokenizer": tokenizer, "text_encoder": clip.network}
    pipeline = SimpleNamespace(**parts, **{f"{name}_2": part for name, part in parts.items()})
    return {"inside": TextEncoder(clip), "outside": partial(encode_text, pipeline)}


@pytest.mark.parametrize(
    "text",
    [
        "a (red:1.4) coat, ((fine) grain), (a (wet:0.5) street:1.2)",
        r"a poster \(1920\), a smile :) and (a time: noon) (open",
        "very " * 73 + "(a red coat:1.3) " + "long " * 80,
    ],
)
def test_weights_and_windows_are_comfyuis(encoders, text):
    inside, outside = (encode(text) for encode in encoders.values())
    torch.testing.assert_close(outside.context[..., :8], inside.context, atol=1e-5, rtol=0)
    torch.testing.assert_close(outside.pooled, inside.pooled)
    assert outside.windows == inside.windows


@pytest.mark.parametrize("where", ["inside", "outside"])
@pytest.mark.parametrize("place", ["", " {weather}"])
@pytest.mark.parametrize("tokens", [10, 69, 77, 145])
def test_the_pooled_vector_sees_each_change_and_windows_are_equal(encoders, where, place, tokens):
    asked = "weather = sunny, umbrella = no", "weather = rainy, umbrella = yes"
    plan = make_plan(World(read_graph(GRAPH)), *asked, scene="garden " * tokens + place)
    encode = encoders[where]
    (row,) = encode_plan(plan, encode).steering.rows
    assert len({prompt.tokens for prompt in row.prompts()}) == 1
    pooled = torch.cat([prompt.pooled for prompt in (row.source, row.stages[0].after, row.target)])
    assert torch.pdist(pooled).min() > 1e-3
    as_written = encode(plan.rows[0].target_prompt)
    assert torch.equal(row.target.context, as_written.context) == (tokens == 10)
