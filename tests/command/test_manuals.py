"""The examples of today's manual, and of the released one, run as they are printed."""

import json
import re
import shlex
from pathlib import Path

import pytest
from PIL import Image

import causal
from causal.cli import main
from causal.graph import to_text
from causal.models import garden
from causal.pictures.tensors import to_uint8
from scripts.environment import ROOT
from support.tiny_sdxl import save_tiny_sdxl

KEPT = ROOT / "tests" / "data" / "compatibility"
RELEASED = json.loads((KEPT / "manual.json").read_text(encoding="utf-8"))
LATER = [json.loads(path.read_text(encoding="utf-8")) for path in KEPT.glob("*/manual.json")]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").rglob("*.md"))]
UPGRADES = {"load_model()": 'load_model("digits")'}
NEW_DEFAULTS = {"unguided 0.45": "unguided 0.35"}


def upgraded(code):
    for old, new in UPGRADES.items():
        assert f"`{new}`" in (ROOT / "CHANGELOG.md").read_text(encoding="utf-8")
        code = code.replace(old, new)
    return code


def blocks(page, language=""):
    found = re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(encoding="utf-8"), re.S | re.M)
    return [text for kind, text in found if kind == language]


@pytest.fixture
def photo(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sunny = garden.pictures({"weather": "sunny", "age": "old", "umbrella": "no"}, 1)[0]
    return Image.fromarray(to_uint8(sunny)).resize((100, 90))


@pytest.mark.parametrize("page", ["python", "research/bounds"])
def test_a_pages_programs_print_what_their_comments_say(page, photo, capsys):
    photo.save("photo.jpg")
    code = "\n".join(blocks(ROOT / "docs" / f"{page}.md", "python"))
    exec(code, {})
    assert capsys.readouterr().out.splitlines() == re.findall(r"^# (.*)", code, re.M)
    if "save_picture" in code:
        assert Image.open("photo_1.png").size == photo.size


@pytest.mark.parametrize("example", RELEASED["programs"], ids=lambda example: example["page"])
def test_a_released_program_prints_what_it_did(example, capsys):
    exec(upgraded(example["code"]), {})
    assert capsys.readouterr().out == example["printed"]


@pytest.mark.parametrize(
    "code", [each["code"] for manual in LATER for each in manual["programs"]], ids=len
)
def test_a_later_releases_program_prints_what_its_comments_say(code, photo, capsys):
    photo.save("photo.jpg")
    exec(upgraded(code), {})
    printed, said = capsys.readouterr().out, re.findall(r"^# (.*)", code, re.M)
    for old, new in NEW_DEFAULTS.items():
        said = [line.replace(old, new) for line in said]
    assert printed.splitlines() == said if said else "weather" in printed


def test_released_graphs_and_tables_read_as_they_did():
    for example in RELEASED["graphs"]:
        assert to_text(causal.read_graph(example["text"])) == example["read_as"]
    graph = causal.read_graph("weather -> umbrella <- age; age <-> weather")
    world = causal.World(graph, causal.read_table(RELEASED["table"], graph))
    found = causal.bound(world, given="age = old", do="weather = rainy", query="umbrella = yes")
    assert (found.lower, found.upper) == pytest.approx((0.72, 0.72))


def test_released_commands_and_todays_run(photo, capsys):
    """A small random SDXL, as a diffusers folder, stands in for the checkpoint that they name."""
    Path("weather.graph").write_text(RELEASED["graphs"][0]["text"])
    save_tiny_sdxl("sdxl")
    Path("photos").mkdir()
    photo.save("photos/lady.jpg")
    today = [text.strip() for text in blocks(ROOT / "docs" / "command-line.md")]
    for command in dict.fromkeys([*RELEASED["commands"], *today]):
        if command.startswith("causal-edit"):
            typed = command.replace("sd_xl_base_1.0.safetensors", "sdxl")
            assert main(shlex.split(typed)[1:]) == 0, command
    printed = capsys.readouterr().out
    assert RELEASED["bound_printed"] in printed
    assert "lady_3.png" in printed.split("Effectiveness")[1]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_every_link_leads_somewhere(page):
    links = re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8"))
    for file, anchor in links:
        target = page.parent / (file or page.name)
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
