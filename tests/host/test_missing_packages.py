"""A pack that was copied in without its requirements."""

import subprocess
import sys

SCRIPT = """
import asyncio, json, pathlib, sys
from scripts.in_process import load_host
load_host(pathlib.Path(sys.argv[1]))
from scripts.host_nodes import call, registry
from causal_edit.nodes.host.routes import _answer, _library
registry()
sys.modules.update(dict.fromkeys(["chardet", "clevercsv", "matplotlib", "networkx"]))

def attempt(what):
    try:
        print(what())
    except ValueError as error:
        print(error)

board = lambda: _answer(json.dumps({"document": {"text": "a -> b"}}).encode()).get("error", "drawn")
attempt(board)
attempt(lambda: json.loads(asyncio.run(_library(None)).text)["error"])
del sys.modules["networkx"]
attempt(board)
attempt(lambda: call("CausalGraph", text="a -> b"))
del sys.modules["matplotlib"]
attempt(lambda: call("CausalGraph", text="a -> b") and "drawn")
from causal_edit.causal import read_graph, read_table
attempt(lambda: read_table(b"a\\nyes", read_graph("a")))
attempt(lambda: read_table("a\\nyes", read_graph("a")))
"""


def test_each_missing_package_is_named_with_its_command_and_only_where_it_is_needed(tmp_path):
    said = subprocess.check_output([sys.executable, "-c", SCRIPT, tmp_path], text=True)
    lines = [line.rpartition(f"{sys.executable} -m pip install ")[2] for line in said.splitlines()]
    assert [line.split()[0] for line in lines[-7:]] == [
        *["networkx"] * 2,
        *("drawn", "matplotlib", "drawn", "chardet", "clevercsv"),
    ]
