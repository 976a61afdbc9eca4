"""The history on disk, requests that belong to one result, and chains of edits."""

import io
import json
import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

import causal
from causal.history.database import evict_to_limit
from causal.history.recording import Origin, store_run
from causal.history.retouching import export_take
from causal.history.store import History
from causal.models import garden
from causal.pictures.decoding import read_source
from causal.pictures.files import encode_png
from causal.pipeline.edit import edit_job
from causal.pipeline.editors import FunctionEditor
from causal.pipeline.job import Job, Options
from causal.pipeline.result import Result

SCENE = causal.SCENES["garden"]
WORLD = causal.World(causal.read_graph(SCENE.graph))
PLAN = causal.make_plan(WORLD, SCENE.facts, SCENE.change, variations=3)
LADY = causal.Source.of(garden.pictures(PLAN.rows[0].facts, 1)[0])
KEPT = Path(__file__).parents[1] / "data" / "compatibility" / "0.2" / "history"


def editor(pictures, edits, _attempt):
    """Each seed and step gives another picture."""
    shades = torch.tensor([(edit.seed + 37 * edit.rung) % 200 / 400 for edit in edits])
    made = pictures.clone()
    made[:, :8, :8] = shades[:, None, None, None]
    made[:, -2:, :8] = torch.tensor([float(e.drawn.get("umbrella") == "yes") for e in edits])[
        :, None, None, None
    ]
    return made


def run(history, seed=0, again="", only=None, node="node", source=LADY, plan=None):
    plan = plan or causal.make_plan(WORLD, SCENE.facts, SCENE.change, variations=3, seed=seed)
    origin = Origin(seed, [source], plan.variations, again)
    options = Options(again=", ".join(map(str, origin.remakes)))
    result = Result.collect(edit_job(Job([source], plan, options, only), FunctionEditor(editor)))
    about = {"path": "1", "prompt": [seed, again], "workflow": None, "seed": str(seed)}
    return history.run(name=store_run(history, node, origin, result, about, []))


def ids(stored):
    return [take["id"] for take in stored["takes"]]


def test_one_variation_made_alone_gives_the_run_that_making_all_would(tmp_path):
    history = History(tmp_path)
    first = run(history)
    run(history, seed=1)
    again = ", ".join([first["takes"][1]["steps"]["stronger"]] * 2)
    alone = run(History(tmp_path), again=again, only=2)
    assert [a == b for a, b in zip(ids(alone), ids(first), strict=True)] == [True, False, True]
    assert (alone["takes"][1]["attempt"], alone["takes"][1]["depth"]) == (2, "stronger 2")
    assert alone["report"][0]["text"].startswith("3 edits")
    assert run(history, again=again)["id"] == alone["id"]
    assert len(history.listing("node")["takes"]) == 7


def test_a_request_holds_only_for_the_result_that_it_was_asked_of(tmp_path):
    history = History(tmp_path)
    again = run(history)["takes"][0]["steps"]["again"]
    other = replace(LADY, pixels=LADY.pixels[:, ::-1].copy())
    for changed in ({"seed": 1}, {"source": other}):
        assert ids(run(history, again=again, **changed)) == ids(run(history, **changed))
    more = causal.make_plan(WORLD, SCENE.facts, SCENE.change, variations=4)
    assert ids(run(history, again=again, plan=more))[:3] == ids(run(history, again=again))
    assert ids(run(history, 1, "1 again")) != ids(run(history, 1))


def test_the_oldest_takes_make_room_and_starred_ones_never_do(tmp_path):
    history = History(tmp_path)
    first, second, *_, last = (run(history, seed) for seed in range(5))
    history.star(first["takes"][1]["id"], True)
    size = history.listing(None)["bytes"]
    assert size == sum(file.stat().st_size for file in history.album.folder.iterdir())
    history.set_limit(size - 1)
    assert ids(history.run(name=first["id"])) == ids(first)[1:2]
    assert ids(history.run(name=second["id"])) == ids(second)
    history.set_limit(0)
    left = history.listing(None)
    assert [take["id"] for take in left["takes"]] == [*ids(last), ids(first)[1]]
    assert left["bytes"] == sum(file.stat().st_size for file in history.album.folder.iterdir())
    assert Image.open(io.BytesIO(export_take(history, first["id"], 2, "after")[1])).size == (32, 32)


def test_clearing_one_node_leaves_the_others(tmp_path):
    history = History(tmp_path)
    for seed in range(4):
        run(history, seed, node="ab"[seed % 2])
    history.clear("a")
    assert [len(history.listing(node)["takes"]) for node in "ab"] == [3, 6]


def test_a_take_is_delivered_at_its_depth_with_its_facts_and_a_name_that_fits(tmp_path):
    name = "雨" * 60
    world = causal.World(causal.read_graph(f"{name}: a, {name}\n{name} = {name} brings: {name}と"))
    plan = causal.make_plan(world, f"{name} = a", f"{name} = {name}")
    deep = np.random.default_rng(0).integers(20000, 21000, (170, 1400, 3), np.uint16)
    history = History(tmp_path)
    stored = run(history, again="1 stronger", source=causal.Source(deep), plan=plan)
    file, data = export_take(history, stored["id"], 1, "after")
    assert len(export_take(history, stored["id"], 1, "mask")[0].encode()) < 200
    source = read_source(data, file)
    assert np.array_equal(source.pixels[40:-40], deep[40:-40])
    assert source.earlier == {name: name, f"{name}と": "yes"}
    assert not Image.open(
        io.BytesIO(export_take(history, stored["id"], 1, "after", is_bare=True)[1])
    ).text.keys() & {"prompt", "causal_edit"}
    preview = Image.open(history.album.path(stored["takes"][0]["after"]["name"], "preview"))
    assert (preview.size, preview.getpixel((900, 80))) == (
        (1280, 155),
        pytest.approx((80,) * 3, abs=2),
    )
    with pytest.raises(causal.CausalError, match="no longer"):
        history.album.path("../history", "sqlite")


def test_a_damaged_or_later_history_is_named_and_its_pictures_are_never_deleted(tmp_path):
    history, database = History(tmp_path), tmp_path / "history.sqlite"
    history.star(starred := ids(run(history))[1], True)
    pictures = pictures_of(history)
    with closing(sqlite3.connect(database)) as db:
        db.execute("PRAGMA user_version = 99")
    with pytest.raises(causal.CausalError, match="Update the pack"):
        history.run("node")
    database.write_bytes(b"damaged" * 100)
    with pytest.raises(causal.CausalError, match="to start a new one"):
        run(history, 1)
    database.unlink()
    run(history, 1)
    assert pictures < pictures_of(history)
    assert history.listing(None)["takes"][-1]["id"] == starred


def test_a_kept_history_opens_whole(tmp_path):
    history = History(shutil.copytree(KEPT, tmp_path / "history"))
    stored = history.run("node")
    assert [take["starred"] for take in stored["takes"]] == [False, True, False]
    about = Image.open(io.BytesIO(export_take(history, stored["id"], 2, "after")[1])).text
    assert json.loads(about["causal_edit"])["change"] == {"weather": "rainy"}
    assert ids(run(history, again="1 again", only=1))[1:] == ids(stored)[1:]


def test_a_switch_takes_what_it_causes_with_it_and_leaves_the_rest_as_drawn():
    graph = 'time: day, night\nnight brings: "a, b" (50%), owls (50%)\n"a, b" brings: moths (90%)'
    world = causal.World(causal.read_graph(graph))
    plan = causal.make_plan(
        world, 'time = day, "a, b" = no, moths = no', "time = night", variations=4
    )
    at = next(at for at, row in enumerate(plan.rows) if row.drawn["a, b"] == "no")

    def rows(again):
        return list(causal.edit(editor, plan, LADY, again=again).plan.rows)

    switched = rows(f'{at + 1} "a, b" = yes, {at + 1} again')
    assert switched.pop(at).drawn == {**plan.rows[at].drawn, "a, b": "yes", "moths": "yes"}
    assert switched == [row for row in plan.rows if row.variation != at]
    assert rows(f'{at + 1} "a, b" = yes; {at + 1} "a, b" = no') == list(plan.rows)
    with pytest.raises(causal.CausalError, match="time does not follow"):
        rows("1 time = day")


def test_facts_go_down_a_chain_through_graphs_that_do_not_name_them():
    def step(picture, graph, facts, change):
        world = causal.World(causal.read_graph(graph))
        return causal.edit(editor, causal.make_plan(world, facts, change), picture).edits[0]

    night = step(
        step(LADY, SCENE.graph, SCENE.facts, SCENE.change), "time: day, night", "", "time = night"
    )
    assert (night.earlier["weather"], night.facts) == ("rainy", {"time": "night"})
    assert step(night, SCENE.graph, "age = old", "age = young").edit.facts["weather"] == "rainy"
    assert step(night, SCENE.graph, SCENE.facts, "age = young").edit.facts["weather"] == "sunny"
    overruled = step(night, "time: day, night\nage: old, young", "time = day", "age = young")
    assert "left time = night, so that is used" in overruled.warnings[0]
    unfit = step(night, "time: dawn, noon, dusk\nage: old, young", "", "age = young")
    assert "has no value for" in unfit.warnings[0]


@pytest.mark.parametrize("text", ["[1]", "{", '{"age": 5}', "[" * 9999])
def test_a_file_with_damaged_facts_reads_as_one_with_none(text):
    assert read_source(encode_png(LADY, {"causal_facts": text}), "a.png").earlier == {}


def pictures_of(history):
    return set(history.album.folder.iterdir())


def change(history, query, *values):
    with closing(sqlite3.connect(history.folder / "history.sqlite")) as db, db:
        db.execute(query, values)


def test_clear_keeps_every_nodes_newest_run_and_deletes_only_what_was_agreed(tmp_path):
    history = History(tmp_path)
    old = run(history, 9, node="a")
    newest = [run(history, seed, node=node)["id"] for seed, node in enumerate("abcde")]
    history.star(ids(old)[0], True)
    told = history.clear(None, agreed="")
    assert (told.takes, told.starred, len(history.listing(None)["takes"])) == ({"a": 2}, 0, 18)
    assert history.set_limit(0, agreed="").takes == {"a": 5}
    assert history.listing(None)["limit"] > 0
    history.star(ids(old)[0], False)
    with pytest.raises(causal.CausalError, match="nothing was deleted"):
        history.clear(None, told.token)
    history.clear(None, history.clear(None, agreed="").token)
    assert [history.run(node)["id"] for node in "abcde"] == newest
    assert len(history.listing(None)["takes"]) == 15


def test_erasing_leaves_no_picture_and_no_word_of_a_prompt(tmp_path):
    history = History(tmp_path)
    history.star(ids(run(history))[0], True)
    (history.album.folder / f"{'0' * 32}.full.png").write_bytes(b"of another database")
    assert history.erase(agreed="")[:2] == ({"node": 3}, 1)
    assert history.run("node")
    history.erase()
    assert history.listing(None)["takes"] == []
    files = [file for file in tmp_path.rglob("*") if file.is_file()]
    assert not any(f.suffix == ".png" or b"rainy" in f.read_bytes() for f in files)


def test_an_older_database_costs_no_picture_and_no_star(tmp_path):
    history, database = History(tmp_path), tmp_path / "history.sqlite"
    first = run(history)
    backup = database.read_bytes()
    second = run(history, 1)
    starred = {ids(first)[0], ids(second)[2]}
    for take in starred:
        history.star(take, True)
    pictures = pictures_of(history)
    database.write_bytes(backup)
    run(history, 2)
    assert pictures < pictures_of(history)
    history.set_limit(0)
    kept = [take for take in history.listing(None)["takes"] if take["starred"]]
    assert {take["id"] for take in kept} == starred
    assert all(export_take(history, take["run"], take["number"], "after") for take in kept)


@pytest.mark.parametrize("damage", ["{", "{}", "null", None, b"\xff\x00"])
def test_a_damaged_row_costs_only_itself(tmp_path, damage):
    history = History(tmp_path)
    first = run(history)
    change(history, "UPDATE takes SET json = ? WHERE number = 2", damage)
    assert (len((listing := history.listing(None))["takes"]), bool(listing["damage"])) == (2, True)
    again = run(history, again="1 again", only=1)
    assert [take["number"] for take in again["takes"]] == [1, 3]
    assert "history is damaged" in str(again["report"])
    change(history, "UPDATE runs SET json = ?", damage)
    assert history.run(name=first["id"])["damage"]
    assert export_take(history, first["id"], 3, "after")
    assert not run(history)["damage"]


@pytest.mark.parametrize(
    "spoil", [lambda data: b"", lambda data: data[:-20], lambda data: data[:60] + b"!" + data[61:]]
)
def test_a_damaged_picture_is_an_error_until_it_is_made_again(tmp_path, spoil):
    history = History(tmp_path)
    stored = run(history)
    file = history.album.path(stored["takes"][0]["after"]["name"])
    file.write_bytes(spoil(whole := file.read_bytes()))
    with pytest.raises(causal.CausalError, match="damaged"):
        export_take(history, stored["id"], 1, "after")
    run(history)
    assert file.read_bytes() == whole


def test_what_a_killed_server_left_is_cleared(tmp_path):
    history = History(tmp_path)
    run(history)
    pictures = pictures_of(history)
    history.put(LADY.pixels[::-1])
    (history.album.folder / f".{'0' * 32}.partial").write_bytes(b"half")
    run(History(tmp_path))
    assert pictures_of(history) == pictures


def test_a_remake_is_refused_once_the_photograph_is_another(tmp_path):
    take = run(History(tmp_path))["takes"][0]
    again, other = take["steps"]["again"], replace(LADY, pixels=LADY.pixels[::-1])
    for asked, tag in ((again, ""), ("", take["tag"])):
        Origin(0, [LADY], 3, asked).check_remake(1, tag)
        with pytest.raises(causal.CausalError, match="no longer the one"):
            Origin(0, [other], 3, asked).check_remake(1, tag)


def test_halving_a_history_takes_work_in_proportion_to_its_runs(tmp_path):
    def steps(runs):
        History(tmp_path / str(runs)).listing(None)
        with closing(sqlite3.connect(tmp_path / str(runs) / "history.sqlite")) as db:
            db.execute("PRAGMA foreign_keys = ON")
            for at in range(runs):
                db.execute("INSERT INTO runs VALUES (?1, 'node', ?1, ?1, '')", (at,))
                db.execute("INSERT INTO takes VALUES (?1, 1, ?1, '', '')", (at,))
                db.execute("INSERT INTO uses VALUES (?1, 1, ?1, 2)", (at,))
            db.execute("INSERT INTO settings VALUES ('limit', ?)", (runs,))
            db.set_progress_handler(lambda: ticks.append(0), 100)
            ticks = []
            evict_to_limit(db)
            assert db.execute("SELECT count(*) FROM runs").fetchone() == (runs // 2,)
        return len(ticks)

    assert steps(2000) < 4.5 * steps(500)
