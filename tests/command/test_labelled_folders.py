"""Data sets as people keep them: splits, classes and columns in, with a card and a page out."""

import json
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

import causal
from causal.cli import main
from causal.datasets.export import unify_types
from causal.datasets.manifest import Manifest
from causal.datasets.review import ReviewPage
from causal.models import garden
from scripts.browser import find_chromium
from support.loading import loaded

ODD = "<b>#1 & 50% ü"
QUICK = ["--judge", "none", "--steps", "1", "--depth", "off"]


def draw(name, weather="sunny", seed=0):
    facts = {"weather": weather, "age": "old", "umbrella": "no"}
    causal.save_picture(garden.pictures(facts, 1, seed), f"in/{name}")


def made():
    return sorted(Manifest(Path("out")).files)


def test_splits_classes_boxes_and_odd_names_load_with_every_column(edit, capsys):
    rows = {
        "train": [
            {"file_name": f"sunny/{ODD}.png", "objects": {"bbox": [[1, 2, 3, 4]]}, "source": "web"},
            {"file_name": "rainy/a.png", "objects": {"bbox": []}, "mask_file_name": "m.png"},
        ],
        "val": [{"file_name": "sunny/test 1.png", "objects": {"bbox": [[1.5, 2, 3, 4]]}, "n": 3}],
    }
    for split, own in rows.items():
        for seed, row in enumerate(own):
            draw(f"{split}/{row['file_name']}", row["file_name"][:5], seed + len(split))
        Path("in", split, "metadata.jsonl").write_text("\n".join(map(json.dumps, own)))
    assert edit() == 0
    splits = loaded("out")
    assert {name: len(each) for name, each in splits.items()} == {"train": 2, "validation": 1}
    odd, plain = sorted(splits["train"], key=lambda row: row["label"])
    assert (odd["original_name"], odd["original_source"]) == (f"train/sunny/{ODD}.png", "web")
    assert (odd["objects"], plain["mask_file_name_text"]) == ({"bbox": [[1, 2, 3, 4]]}, "m.png")
    assert splits["validation"][0]["n"] == "3"  # The other split has no number to show its type.
    for row in (odd, plain, *splits["validation"]):
        assert row["label"] == row["weather"] == Path(row["image"]).parent.name
        assert row["source_label"] == row["source_weather"] != row["label"]
        assert row["verdict"] == "pass"
    assert "unchecked" not in Path("out/README.md").read_text(encoding="utf-8")

    assert edit() == 0
    assert "Wrote 0 pictures to out; 3 done before." in capsys.readouterr().out
    assert main(["score", "--graph", "graph", "--after", "out", "--model", "garden"]) == 0
    assert capsys.readouterr().out.startswith("3 of 3 pass")


def test_failed_pairs_are_kept_apart_until_they_are_made_well(edit):
    draw("train/cat/a.png")
    draw("test/dog/b.png", seed=1)
    assert edit("--strength", "0") == 0
    assert made() == ["failed/Test/dog/b_0.png", "failed/Train/cat/a_0.png"]
    assert "2 pairs failed" in Path("out/README.md").read_text(encoding="utf-8")
    Path("in/test/dog/b.png").rename("b.png")
    draw("train/dog/c.png", seed=2)
    assert edit("--replace") == 0
    assert not Path("out/failed/Train/cat/a_0.png").exists()
    (split,) = loaded("out").values()
    assert [(row["label"], row["verdict"]) for row in split] == [("cat", "pass"), ("dog", "pass")]
    assert json.loads(Path("out/failed.jsonl").read_text())["label"] == "dog"


def test_with_no_judge_the_card_says_so_and_your_own_words_stay(edit, capsys):
    draw("sunny/a.png")
    draw("sunny/b.png")
    Path("in/sunny/b.png").rename("in/sunny/a.jpg")
    assert edit(*QUICK) == 0
    assert made() == ["rainy/sunny-a-jpg_0.png", "rainy/sunny-a-png_0.png"]
    card = Path("out/README.md")
    assert "The labels are unchecked" in card.read_text(encoding="utf-8")
    card.write_bytes(mine := b"By Ann.\n" + card.read_bytes())
    assert edit(*QUICK[2:]) == 0
    assert card.read_bytes() == mine
    assert "README.md is yours" in capsys.readouterr().err


def test_a_manifest_reaches_nothing_outside_its_folder(tmp_path):
    (tmp_path / "manifest.jsonl").write_text('{"version": 2, "file": "../mine.png"}\n')
    with pytest.raises(causal.CausalError, match="line 1"):
        Manifest(tmp_path)


def test_a_column_that_cannot_have_one_type_is_written_as_text():
    splits = {"train": [{"a": [[1]], "b": 1, "c": "x"}, {"b": "two"}], "test": [{"a": []}]}
    assert {split: list(rows) for split, rows in unify_types(splits).items()} == {
        "train": [{"a": "[[1]]", "b": "1", "c": "x"}, {"a": "", "b": "two", "c": ""}],
        "test": [{"a": "[]", "b": "", "c": ""}],
    }


def test_the_page_filters_ten_thousand_pairs_and_labels_stay_text(tmp_path):
    hostile = '</script><img src=x onerror="document.title=1"><!--'
    causal.save_picture(
        garden.pictures({"weather": "sunny", "age": "old", "umbrella": "no"}, 1),
        tmp_path / f"{ODD}.png",
    )
    entry = {"facts": {"weather": "sunny"}, "expected": {"weather": hostile}, "faults": hostile}
    files = dict.fromkeys(("file_name", "source_file_name"), f"{ODD}.png")
    rows = (
        files | {"verdict": "pass" if at % 10 else "fail", hostile: [hostile, "b"][at % 4 > 0]}
        for at in range(10_000)
    )
    review = ReviewPage()
    for row in rows:
        review.add(entry, row)
    (tmp_path / "review.html").write_text("".join(review.html()), "utf-8")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=find_chromium()).new_page()
        page.goto((tmp_path / "review.html").as_uri())
        expect(page.locator("output")).to_contain_text("1 to 60 of 10000")
        page.locator("select").nth(0).select_option("fail")
        page.locator("select").nth(1).select_option(hostile)
        page.get_by_text("Next").click()
        expect(page.locator("output")).to_contain_text("61 to 120 of 500")
        expect(page.locator("article").first).to_contain_text(f"fail: {hostile}")
        page.wait_for_function("document.querySelector('img').naturalWidth === 32")
        assert (page.locator("img").count(), page.title()[:6]) == (120, "Review")
        page.get_by_label("Search").fill("Weather: sunny -> </script>")
        page.get_by_text("Next").click()
        expect(page.locator("output")).to_contain_text("61 to 120 of 500")
        page.goto((tmp_path / f"{ODD}.png").as_uri())
        page.go_back()
        expect(page.locator("output")).to_contain_text("61 to 120 of 500")
        expect(page.locator("select").nth(0)).to_have_value("fail")
        page.locator("select").nth(0).select_option("any")
        page.get_by_label("Search").fill("verdict: fail")
        expect(page.locator("output")).to_contain_text("1 to 60 of 500")
        for _ in range(4):  # Over the end of the first block of pairs.
            page.get_by_text("Next").click()
        expect(page.locator("output")).to_contain_text("241 to 300 of 500")
        expect(page.locator("article[data-verdict=fail]")).to_have_count(60)
        page.get_by_label("Search").fill("nothing like it")
        expect(page.locator("output")).to_have_text("No pair matches.")
