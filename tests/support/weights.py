"""Making a small saved model, and damaging one."""

import transformers
from safetensors.torch import load, save_file

from causal.models.downloads import downloaded
from causal.models.judges import SIGLIP_JUDGES


def drop_a_weight(folder):
    """Returns its name."""
    (path,) = folder.glob("*.safetensors")
    weights = load(path.read_bytes())
    del weights[name := max(weights)]
    save_file(weights, path)
    return name


def save_tiny_siglip(folder):
    """With random weights and the real tokenizer, for tests in which its answers do not matter."""
    processor = transformers.AutoProcessor.from_pretrained(downloaded(SIGLIP_JUDGES[0]))
    small = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 1}
    small |= {"num_hidden_layers": 1}
    text = small | {"vocab_size": len(processor.tokenizer)}
    config = transformers.SiglipConfig(text_config=text, vision_config=small)
    for part in (processor, transformers.SiglipModel(config)):
        part.save_pretrained(folder)
    return folder
