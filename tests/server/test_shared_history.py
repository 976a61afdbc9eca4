"""One history under two servers, and one server under two users."""

import json
import shutil
import urllib.error
import urllib.request

import pytest

from benchmarks.shared_history import ROUTE, quick_edit, trial
from scripts.environment import current_host, link_pack
from scripts.server import serve
from support.prompts import finished, report_text


def test_two_servers_lose_no_starred_take_though_one_is_killed(server, tmp_path):
    folder = server.base / "user" / "causal_edit"
    shutil.rmtree(folder, ignore_errors=True)
    tally = trial(server, tmp_path, runs=6, kills=1)
    assert (tally.lost, tally.unstored) == (0, 0)
    assert len(tally.starred) > 1
    size = sum(file.stat().st_size for file in (folder / "pictures").iterdir())
    assert size == server.request(f"{ROUTE}/takes")["bytes"]
    shutil.rmtree(folder)


def test_each_user_has_a_history_that_no_other_reads_or_changes(tmp_path):
    def ask(user, path, body=None):
        headers = {"Content-Type": "application/json"} | ({"Comfy-User": user} if user else {})
        request = urllib.request.Request(server.url + path, body and json.dumps(body).encode())
        request.headers = headers
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as answer:
            return answer.read() if "png" in answer.headers["Content-Type"] else json.load(answer)

    def run(user, seed):
        sent = {"prompt": quick_edit("node", seed, 32), "client_id": "test"}
        return server.wait(ask(user, "/prompt", sent)["prompt_id"])["outputs"]["check"]

    def takes(user):
        return ask(user, f"{ROUTE}/takes")["takes"]

    link_pack(tmp_path / "custom_nodes")
    with serve(current_host(), tmp_path, ["--multi-user"]) as server:
        ann, bob = (server.request("/users", {"username": name}) for name in ("ann", "bob"))
        (stored,) = finished(run(ann, 1))["causal_stored"]
        run(ann, 2)
        take = takes(ann)[-1]
        ask(ann, f"{ROUTE}/star", {"take": take["id"], "starred": True})
        before, picture = takes(ann), f"{ROUTE}/picture?name={take['after']['name']}&size=full"
        assert ask(None, f"{picture}&user={ann}") == ask(ann, picture)
        assert ann.encode() not in ask(ann, f"{ROUTE}/file?run={stored}&number=1&part=after")

        assert (takes(bob), ask(bob, f"{ROUTE}/run?node=node&id={stored}")["run"]) == ([], None)
        for user, path, body in (
            (bob, f"{picture}&user={ann}", None),
            (bob, f"{ROUTE}/file?run={stored}&number=1&part=after", None),
            (bob, f"{ROUTE}/star", {"take": take["id"], "starred": False}),
            (bob, f"{ROUTE}/go_on", {"run": stored, "number": 1}),
            (None, picture, None),
            ("nobody", f"{ROUTE}/takes", None),
        ):
            with pytest.raises(urllib.error.HTTPError, match="404"):
                ask(user, path, body)
        for _ in range(2):  # The host has Ann's result cached, and then Bob's erased one.
            run(bob, 2)
            assert len(takes(bob)) == 2
            token = ask(bob, f"{ROUTE}/erase", {"agreed": ""})["token"]
            ask(bob, f"{ROUTE}/erase", {"agreed": token})
            assert takes(bob) == []
        assert takes(ann) == before
        assert "Choose a user" in report_text(run(None, 2))
