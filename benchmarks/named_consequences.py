"""How often a plan names, and places, the labelled consequence of an edit of a real photograph.

FOLDER has pictures/ and scenes.jsonl. Each line has `scene`, `sentence`, `before` (a file's name),
`effect` (a key of WORDS) and `effect_box` (left, top, right, bottom, as shares of the sides).
planner_replies.jsonl has model-written replies to the planner's request, for 33 PICABench scenes.
"""

import argparse
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from PIL import Image

import causal
from causal.models.planners import BasePlanner
from causal.pictures.inputs import as_sources
from causal.pictures.places import Rect
from causal.pipeline.facts import plan_sources
from causal.planning.instructions import sentence_for
from causal.text.report import Report, paragraph, table

RECORDED = Path(__file__).with_name("planner_replies.jsonl")
WORDS = {
    "shadow": "shadow",
    "reflection": "reflect",
    "glow": r"light\b|glow|illuminat",
    "support": r"\b(?:rest|stand|sit|fall|ly|lie)(?:s|ing|ting)?\b|on the ground",
    "dent": r"\bdent|indent|hollow|depression",
    "refraction": "refract|distort|magnifi",
}
MIN_COVERED = 0.5
"""A consequence is placed if the plan's boxes for it cover this share of the labelled box."""


class Recorded(BasePlanner):
    """Gives the same reply whatever it is asked."""

    def __init__(self, reply: str) -> None:
        super().__init__()
        self.reply = reply

    def write(self, request: str, picture: Image.Image) -> str:
        return self.reply


class Trial(NamedTuple):
    scene: str
    effect: str
    is_named: bool
    covered: float
    area: float
    """Of the plan's boxes, over that of the labelled one."""
    instruction: str


def trial(scene: dict[str, Any], folder: Path, judge: Any, planner: BasePlanner | None) -> Trial:
    (source,) = as_sources(folder / "pictures" / Path(scene["before"]).name)
    draft = causal.say(scene["sentence"], photo=source, planner=planner)
    world = causal.World(causal.read_graph(draft.graph))
    request = causal.Request(world, draft.facts, draft.change, draft.scene, descendants="likeliest")
    (row,) = plan_sources(request, [source], judge, captions=False)[0].rows
    said = {
        n: sentence_for(world.graph.factors[n], row.facts.get(n), v) for n, v in row.drawn.items()
    }
    # "Leave no shadow of the street light" does not name its light.
    thing = re.compile("|".join(re.escape(name.removeprefix("this ")) for name in row.change))
    named = [
        name
        for name, text in said.items()
        if text
        and text in row.instruction
        and re.search(WORDS[scene["effect"]], thing.sub("", text), re.I)
    ]
    boxes = [box for name, box in getattr(draft, "places", {}).items() if name in named]
    label, covered, area = Rect(*scene["effect_box"]), 0.0, 0.0
    if boxes:
        place = Rect.around(Rect.of(box, source.size) for box in boxes)
        covered, area = place.shared_with(label).area / label.area, place.area / label.area
    return Trial(scene["scene"], scene["effect"], bool(named), covered, area, row.instruction)


def trials(flags: argparse.Namespace) -> Iterator[Trial]:
    judge = causal.load_judge() if flags.judge else None
    replies = {each["scene"]: each["reply"] for each in lines_of(RECORDED)}
    server = flags.planner and causal.Planner(flags.planner, flags.planner_model)
    for scene in lines_of(flags.folder / "scenes.jsonl"):
        planner = Recorded(replies[scene["scene"]]) if flags.recorded else server
        yield trial(scene, flags.folder, judge, planner)


def lines_of(file: Path) -> list[dict[str, Any]]:
    return list(map(json.loads, file.read_text("utf-8").splitlines()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--judge", action="store_true", help="have the default judge read facts")
    parser.add_argument("--recorded", action="store_true", help="plan with the recorded replies")
    parser.add_argument("--planner", metavar="URL")
    parser.add_argument("--planner-model", metavar="NAME", default="")
    found = list(trials(parser.parse_args()))
    placed = [each for each in found if each.covered >= MIN_COVERED]
    rows = (
        (t.scene, t.effect, t.is_named, f"{t.covered:.0%}", f"{t.area:.1f}", t.instruction)
        for t in found
    )
    columns = "Scene", "Effect", "Named", "Covered", "Area", "Instruction"
    total = (
        f"Of {len(found)}, {sum(t.is_named for t in found)} are named, and {len(placed)} placed."
    )
    print(Report(table(columns, rows), paragraph(total)).markdown())


if __name__ == "__main__":
    main()
