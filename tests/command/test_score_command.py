"""`causal-edit score` on real folders."""

import json
from pathlib import Path

import pytest
from PIL import Image

import causal
from causal.cli import main
from causal.models import garden

SCENE = causal.SCENES["garden"]
QUESTION = ["--graph", "graph", "--given", SCENE.facts, "--do", SCENE.change]
WORLD = causal.World(causal.read_graph(SCENE.graph))
PLAN = causal.make_plan(WORLD, SCENE.facts, SCENE.change, variations=12, pictures=2, seed=7)
STEMS = ["a_1", "b ü"]
SUNNY = garden.pictures(PLAN.rows[0].facts, 2)


def truth(pictures, edits, attempt):
    return [garden.pictures(edit.expected, 2)[edit.picture] for edit in edits]


@pytest.fixture
def score(tmp_path, monkeypatch, capsys):
    """Two sources in before/, and their true edits in after/."""
    monkeypatch.chdir(tmp_path)
    Path("graph").write_text(SCENE.graph)
    for stem, picture in zip(STEMS, SUNNY, strict=True):
        causal.save_picture(picture, f"before/{stem}.png")
    for row, picture in zip(PLAN.rows, truth(SUNNY, PLAN.rows, 0), strict=True):
        causal.save_picture(picture, f"after/{STEMS[row.picture]}_{row.variation}.png")

    def run(*more, code=0):
        capsys.readouterr()
        folders = ["--before", "before", "--after", "after"]
        assert main(["score", *QUESTION, *folders, "--json", *more]) == code
        out, err = capsys.readouterr()
        return json.loads(out) if out else err

    return run


def outcomes(scores):
    return {each["file"]: each["outcome"] for each in scores["pictures"]}


def test_its_json_is_that_of_the_scores_in_python(score, garden_model):
    found = score("--model", "garden", "--seed", "7")
    scores = causal.score_editor(truth, PLAN, SUNNY, judge=garden_model.judge)
    expected = json.loads(json.dumps(causal.scores_json(scores)))
    assert found.keys() == expected.keys()
    assert all(each["stray"] < 0.04 for each in found["pictures"])  # Its model knows the regions.
    unnamed = {"file": None, "stray": None}
    assert [each | unnamed for each in found["pictures"]] == [
        each | unnamed for each in expected["pictures"]
    ]
    assert found["rates"] == expected["rates"]
    assert set(outcomes(found).values()) == {"pass"}
    trips = {d["score"]: d["editor"] for d in found["distances"][1:]}
    assert trips == {"Composition": None, "Reversibility": None}


def test_with_no_seed_consequences_count_toward_the_rate_alone(score):
    found = score("--model", "garden")
    assert {each["rules"]["follows"] for each in found["pictures"]} == {"not checked"}
    assert found["rates"][0]["measured"] == pytest.approx(16 / 23, abs=1 / 12)
    assert "--seed" in found["warnings"][0]


def test_with_no_judge_only_distances_are_measured(score):
    found = score()
    assert (found["pictures"], found["effectiveness"], len(found["drift"])) == ([], [], 24)
    assert found["distances"][0]["editor"] > 10


def test_an_edit_that_was_not_made_fails_under_its_files_name(score):
    Path("after/a_1_3.png").unlink()
    Image.open("before/a_1.png").resize((200, 200)).save("after/A_1_00003_.jpg")
    found = outcomes(score("--model", "garden", "--seed", "7"))
    assert [file for file in found if found[file] != "pass"] == ["A_1_00003_.jpg"]


def test_unmatched_and_unreadable_files_are_named_and_the_rest_are_scored(score):
    for name in ("before/alone.png", "after/orphan_0.png", "after/plain.png", "after/a_1_00.png"):
        causal.save_picture(SUNNY[0], name)
    Path("after/a_1_5.png").write_bytes(b"cut short")
    found = score(code=2)
    for name in ("alone.png", "orphan_0.png", "plain.png", "a_1_00.png", "a_1_5.png"):
        assert sum(name in warning for warning in found["warnings"]) == 1, name
    assert len(found["drift"]) == 23


def test_the_edit_commands_own_folder_is_held_to_its_manifest(score):
    edit = ["edit", "before", *QUESTION, "--model", "garden", "--variations", "2", "--seed", "3"]
    assert main([*edit, "--out", "before"]) == 0
    found = score("--model", "garden", "--after", "before")
    assert list(outcomes(found).values()) == ["pass"] * 4


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--after", "nowhere"], "nowhere cannot be listed"),
        (["--before", "after", "--after", "before"], "photo_0.png"),
        (["--judge", "own"], "--model"),
        (["--variations", "12"], "Add --seed"),
        (["--seed", "7", "--variations", "4"], "past --variations 4"),
    ],
)
def test_refusals_name_the_fix(score, options, message):
    assert message in " ".join(score(*options, code=2).split())


def test_with_metadata_the_seed_names_the_draws_that_plan_gave(score, capsys):
    Path("before/rows.csv").write_text(
        "file_name,age\nb ü.png,old\na_1.png,old\n", encoding="utf-8"
    )
    asked = ["--metadata", "before/rows.csv", "--seed", "3", "--variations", "12"]
    assert main(["plan", *QUESTION, *asked, "--json"]) == 0
    for at, drawn in enumerate(json.loads(capsys.readouterr().out)["drawn"]):
        picture = 1 - at // 12
        made = garden.pictures({**PLAN.rows[0].expected, **drawn}, 2)[picture]
        causal.save_picture(made, f"after/{STEMS[picture]}_{at % 12}.png")
    assert set(outcomes(score("--model", "garden", *asked)).values()) == {"pass"}


def test_a_lone_variation_has_the_draw_that_the_first_release_gave_it():
    rows = causal.make_plan(WORLD, SCENE.facts, SCENE.change, pictures=11).rows
    assert [at for at, row in enumerate(rows) if row.drawn["umbrella"] == "no"] == [5, 6]


def test_the_drawn_mix_under_other_numbers_is_a_doubt_and_another_mix_is_a_failure(score):
    yes, no = (next(r for r in PLAN.rows if r.drawn["umbrella"] == v) for v in ("yes", "no"))
    one, other = (Path(f"after/a_1_{row.variation}.png") for row in (yes, no))
    kept = one.read_bytes()
    one.write_bytes(other.read_bytes())
    found = outcomes(score("--model", "garden", "--seed", "7"))
    assert [name for name in found if found[name] == "fail"] == [one.name]
    other.write_bytes(kept)
    found = score("--model", "garden", "--seed", "7")
    assert "numbering is not the plan's" in found["warnings"][0]
    assert {each["rules"]["follows"] for each in found["pictures"]} == {"not checked", "pass"}


def test_edits_that_are_given_as_the_sources_are_called_swapped(score):
    Path("before/a_1.png").write_bytes(Path("after/a_1_0.png").read_bytes())
    Path("after").rename("old")
    causal.save_picture(SUNNY[0], "after/a_1.png")
    assert "look swapped" in score("--model", "garden")["warnings"][0]
