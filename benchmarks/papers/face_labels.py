"""Model-labelled faces: SigLIP says who smiles, wears glasses and has grey hair.

Ages are UTKFace's own (Zhang et al. 2017), and nothing else in its file names is read. The faces
are for measuring only, and neither they nor any weights from them belong in this project.
"""

import random
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
import transformers
from PIL import Image, ImageOps
from skimage.filters import threshold_otsu
from torch import Tensor
from tqdm import tqdm

from causal.models.judges import SIGLIP_JUDGES

from ..metadata import write_metadata

AGES = {"young": range(20, 36), "old": range(55, 120)}
CONTRASTS = {
    "smiling": {"no": "a serious face", "yes": "a smiling face"},
    "glasses": {"no": "a face with bare eyes", "yes": "a face with glasses"},
    "hair": {"dark": "a person with brown hair", "grey": "a person with grey hair"},
}
READ_SIDE = 128
"""In pixels. It takes a third of the time of SigLIP's own 224."""
READ_BATCH = 32
SAVED_SIDE = 64


class Labeller:
    def __init__(self) -> None:
        self.network = transformers.AutoModel.from_pretrained(SIGLIP_JUDGES[0]).eval()
        texts = [f"a photo of {text}" for pair in CONTRASTS.values() for text in pair.values()]
        tokenizer = transformers.AutoTokenizer.from_pretrained(SIGLIP_JUDGES[0])
        ids = tokenizer(texts, padding="max_length", max_length=64, return_tensors="pt").input_ids
        with torch.no_grad():
            vectors = F.normalize(self.network.text_model(ids).pooler_output)
        self.directions = vectors[1::2] - vectors[::2]
        self.network.vision_model.bfloat16()

    def labels(self, files: Sequence[Path], varied: slice) -> list[dict[str, str]]:
        """Each contrast is cut where the scores of the `varied` faces, who show both, part best."""
        starts = tqdm(range(0, len(files), READ_BATCH), "Labelling", disable=None)
        scores = torch.cat([self.scores(files[at : at + READ_BATCH]) for at in starts]).numpy()
        above = scores > [threshold_otsu(column) for column in scores[varied].T]
        return [
            {
                name: list(pair)[int(a)]
                for (name, pair), a in zip(CONTRASTS.items(), row, strict=True)
            }
            for row in above
        ]

    @torch.no_grad()
    def scores(self, files: Sequence[Path]) -> Tensor:
        pixels = torch.from_numpy(np.array([_square(file, READ_SIDE) for file in files]))
        pixels = (pixels.movedim(-1, 1) / 127.5 - 1).bfloat16()
        seen = self.network.vision_model(pixels, interpolate_pos_encoding=True).pooler_output
        return F.normalize(seen.float()) @ self.directions.T


def _square(file: Path, side: int) -> Image.Image:
    with Image.open(file) as image:
        return image.convert("RGB").resize((side, side), Image.Resampling.LANCZOS)


def smile_agreement(labeller: Labeller, smiles: Path, count: int) -> float:
    """How often the labeller agrees with SMILEsmileD's own labels (Hromada 2010), half of each."""
    rng = random.Random(0)
    kinds = (sorted(smiles.glob(f"**/{kind}7/*.jpg")) for kind in ("negatives", "positives"))
    files = [file for kind in kinds for file in rng.sample(kind, count // 2)]
    labels = labeller.labels(files, slice(None))
    smiling = np.array([each["smiling"] == "yes" for each in labels])
    return float(np.mean(smiling == (np.arange(len(labels)) >= len(labels) / 2)))


def write_folders(work: Path, labeller: Labeller, utkface: Path, count: int, test: int) -> None:
    """Take as many old faces as young ones. Those for training are also mirrored."""
    everyone = sorted(utkface.glob("**/[0-9]*_*.jpg"))
    random.Random(0).shuffle(everyone)
    by_age = (
        islice([f for f in everyone if int(f.name.split("_")[0]) in years], count // 2)
        for years in AGES.values()
    )
    files = [file for pair in zip(*by_age, strict=False) for file in pair]
    rows: dict[str, list[dict[str, str]]] = {"test": [], "train": []}
    labelled = labeller.labels(files, varied=slice(1, None, 2))  # The old ones.
    for number, (file, labels) in enumerate(zip(files, labelled, strict=True)):
        part, face = "test" if number < test else "train", _square(file, SAVED_SIDE)
        (work / part).mkdir(parents=True, exist_ok=True)
        views = {"": face} | ({"m": ImageOps.mirror(face)} if part == "train" else {})
        for mark, view in views.items():
            name = f"{number:05}{mark}.jpg"
            view.save(work / part / name, quality=90)
            rows[part].append({"file_name": name, "age": list(AGES)[number % 2]} | labels)
    for part, own in rows.items():
        write_metadata(work / part, own)
