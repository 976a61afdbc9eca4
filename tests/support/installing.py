import shutil

import skimage.data
from PIL import Image

from scripts.environment import ROOT


def install_pack(base, name):
    """As a user would get it: a copy, where neither `causal` nor diffusers imports."""
    pack = base / "custom_nodes" / name
    for part in ("causal", "nodes", "web", "workflows"):
        shutil.copytree(ROOT / part, pack / part, ignore=shutil.ignore_patterns("__pycache__"))
    for part in ("__init__.py", "pyproject.toml"):
        shutil.copy(ROOT / part, pack)
    without = base / "custom_nodes" / "without"
    without.mkdir()
    (without / "prestartup_script.py").write_text(
        "import sys\nsys.modules['diffusers'] = sys.modules['causal'] = None\n"
    )
    (without / "__init__.py").write_text("NODE_CLASS_MAPPINGS = {}\n")
    (base / "input").mkdir()
    Image.fromarray(skimage.data.astronaut()).save(base / "input" / "example.png")
