"""Our diffusion editor: BD-CLS-Edit and its baselines, for any model that has a `Backend`.

Start at `editor.py`. A *row* is one variation of one picture, and a *pass* is one run of the
network on one row. Rows that ask the same differ in their *noise index*, which seeds their noise.
docs/research/method.md explains the method, in the symbols that are used here.
"""

from ..cache import DiskTensorCache
from .backend import Backend, BatchPrompts, Meter, Setup
from .baselines import DDS, SDEdit
from .batch import Method
from .bdcls import BDCLS, FIRST_THETAS, SEARCH_EFFORTS, ThetaSearch
from .conditioning import Conditioning, Steering
from .editor import DiffusionEditor, Edited, Inversion, LatentEditor, Settings
from .schedule import DEPTHS, Depth, Schedule
