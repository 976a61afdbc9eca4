"""The templates that an artist meets first: Causal Plan and Causal Edit, on one screen."""

from dataclasses import replace

from causal.planning.catalogue import SCENES, Scene, builtin_catalogue
from causal.planning.sentences.drafting import draft_scene
from causal.planning.sentences.matching import SentenceMatcher

from .template_parts import JUDGE, SDXL, Group, Node, Template, Wire, note, save_photo, terms

HEIGHT = 730
SENTENCE = "make it rain"
GARDEN_NOTE = (
    "**Press Run.** It starts to rain. About seven in ten old ladies get an umbrella, and nobody "
    "moves.\n\nThen click *umbrella* in the diagram, and drag its chances."
)
PHOTO_NOTE = (
    "Choose an SDXL model, load your photograph, type what to change, and press **Run**. The "
    "judge downloads 2.5 GB once."
)
SURVEY_NOTE = (
    "**Press Run.** This graph has no chances. The survey has the model draw 200 ladies, and "
    "counts their umbrellas. The edit, further right, follows those counts.\n\nPress **Keep these "
    "chances** to save them in the graph."
)


def _short(scene: Scene, variations: int, first: list[str], **wires: Wire) -> Template:
    """`first` names the nodes of the first column, which the caller adds."""
    model = {name: Wire("model", output) for output, name in enumerate(("model", "clip", "vae"))}
    saving = {"images": Wire("edit"), "filename_prefix": "causal"}
    nodes = {
        "plan": Node("CausalPlan", vars(scene) | {"variations": variations}, HEIGHT),
        "edit": Node("CausalEdit", model | wires | {"plan": Wire("plan")}, HEIGHT),
        "save": Node("SaveImage", saving, 300),
    }
    columns = [(270, first), (540, ["plan"]), (650, ["edit"]), (300, ["save"])]
    return Template(nodes, [Group("", columns)])


def drafted(sentence: str) -> Scene:
    return draft_scene(sentence, SentenceMatcher(builtin_catalogue(), None))


def _surveyed(demo: Template) -> Template:
    lines = SCENES["garden"].graph.splitlines()
    graph = "\n".join(line for line in lines if "%" not in line)
    wires = {k: v for k, v in demo.nodes["edit"].inputs.items() if k not in ("photo", "plan")}
    first, *rest = demo.groups[0].columns
    return (
        demo.adding(
            note=note(SURVEY_NOTE, 260),
            graph=Node("CausalGraph", {"text": graph}, HEIGHT),
            survey=Node("CausalSurvey", wires | {"graph": Wire("graph"), "count": 50}, HEIGHT),
        )
        .changed("plan", graph="", wired_graph=Wire("survey"))
        .grouped(Group("", [first, (540, ["graph"]), (650, ["survey"]), *rest]))
    )


def short_templates() -> dict[str, Template]:
    photo = {"photo": Wire("photo"), "keep_mask": Wire("photo", 1), "judge": Wire("judge")}
    demo = {"photo": Wire("model", 4), "judge": Wire("model", 3)}
    garden = _short(SCENES["garden"], 8, ["note", "model"], **demo).adding(
        note=note(GARDEN_NOTE, 220), model=Node("CausalDemoLoader", {"world": "garden"})
    )
    return {
        "garden demo": garden,
        "garden survey": _surveyed(garden),
        "sdxl any photo": _short(drafted(SENTENCE), 2, ["note", "model", "photo", "judge"], **photo)
        .changed("plan", say=SENTENCE, pictures=Wire("photo"), judge=Wire("judge"))
        .adding(
            model=replace(SDXL, title="An SDXL model"),
            note=note(terms("sdxl_any_photo") + PHOTO_NOTE, 150),
            photo=Node("LoadImage", {"image": "example.png"}, 290, "Your photograph"),
            judge=Node("CausalJudgeLoader", JUDGE),
            save=save_photo(Wire("edit"), 300),
        ),
    }
