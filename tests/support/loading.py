"""A folder as the `datasets` library loads it, in a process of its own."""

import json
import os
import subprocess
import sys

SCRIPT = """
import datasets, json, sys
splits = datasets.load_dataset("imagefolder", data_dir=sys.argv[1], cache_dir="cache")
files = lambda row: {key: row[key].filename for key in ("image", "source")}
print(json.dumps({name: [row | files(row) for row in rows] for name, rows in splits.items()}))
"""


def loaded(folder):
    """The rows by split. A picture is given as its file."""
    offline = os.environ | {"HF_HUB_OFFLINE": "1"}
    return json.loads(subprocess.check_output([sys.executable, "-c", SCRIPT, folder], env=offline))
