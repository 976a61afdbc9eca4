import json
import subprocess
import sys
from pathlib import Path

import pytest

from causal.graph import facts_text
from causal.planning.catalogue import SCENES

ROOT = Path(__file__).parents[2]
WEATHER = SCENES["sunny to rainy"]
QUESTION = ["--given", WEATHER.facts, "--do", WEATHER.change]


def each_case(name):
    lines = (ROOT / "tests" / "data" / name).read_text(encoding="utf-8").splitlines()
    return pytest.mark.parametrize(
        "case", list(map(json.loads, lines)), ids=lambda case: case["id"]
    )


@each_case("bound_cases.jsonl")
def test_reference_bounds(command_json, case_texts, case):
    graph, table = case_texts(case)
    options = [f"--{key}={facts_text(case[key])}" for key in ("given", "do", "query")]
    found = command_json("bound", graph, *options, table=table)
    assert [found["lower"], found["upper"]] == pytest.approx(
        [case["lower"], case["upper"]], abs=1e-6
    )
    assert found["exact"] is True


@each_case("backdoor_cases.jsonl")
def test_reference_backdoor_sets(command_json, case):
    given = facts_text(dict.fromkeys(case["labelled"], "0"))
    do = facts_text(dict.fromkeys(case["intervene"], "1"))
    found = command_json(
        "plan", "\n".join(case["edges"] + case["nodes"]), "--given", given, "--do", do
    )
    sets = [] if found["backdoor"] is None else [sorted(found["backdoor"])]
    assert sets == case["largest_valid_sets"]
    assert sorted(found["descendants"]) == case["descendants"]
    assert sorted(found["stays"]) == case["non_descendants"]


def test_plan_gives_a_prompt_for_each_variation(command_json):
    found = command_json("plan", WEATHER.graph.encode("utf-16"), *QUESTION, "--variations", "8")
    assert found["source_prompt"] == "an old lady, in a garden, on a sunny day"
    assert len(found["target_prompts"]) == 8
    assert sum("umbrella" in prompt for prompt in found["target_prompts"]) in (5, 6)


def test_bound_with_no_query_reports_each_descendant(command):
    code, out, _ = command("bound", WEATHER.graph, *QUESTION)
    assert code == 0
    assert "shadows = soft" in out
    assert "69.6% to 78.3%" in out


@pytest.mark.parametrize(
    ("graph", "options", "message"),
    [
        ("a -> b -> a", QUESTION, "closes the cycle"),
        (b"\x89PNG\r\n\xff", QUESTION, "not UTF-8"),
        (None, ["--graph", "no such file", *QUESTION], "cannot be read"),
        (WEATHER.graph, [*QUESTION, "--table", "."], "cannot be read"),
        (WEATHER.graph, QUESTION[:2], "both --graph and --do"),
        (WEATHER.graph, [*QUESTION, "--seed", "\x1b[2J"], "--seed"),
    ],
    ids=["cycle", "picture", "no file", "folder", "no change", "control characters"],
)
def test_an_error_is_one_message_and_exit_2(command, graph, options, message):
    code, out, err = command("plan", graph, *options)
    assert (code, out, err.count("\n")) == (2, "", 1)
    assert message in err
    assert "\x1b" not in err


@pytest.mark.parametrize("name", ["plan", "bound"])
def test_commands_start_without_torch_or_matplotlib(tmp_path, name):
    (tmp_path / "graph").write_text(WEATHER.graph, encoding="utf-8")
    python = [sys.executable, "-X", "importtime", "-m", "causal"]
    arguments = [name, "--graph", tmp_path / "graph", *QUESTION]
    done = subprocess.run(
        [*python, *arguments], cwd=ROOT, capture_output=True, text=True, check=True
    )
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "causal.planning.plan" in imported
    assert not imported & {"torch", "matplotlib"}
    assert "umbrella" in done.stdout
