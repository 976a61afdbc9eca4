"""Inversion, editing and baselines, as functions of a denoiser. Nothing here knows about graphs."""

from .backend import Backend, Batch, Denoiser, Meter
from .baselines import DDS, SDEdit
from .depth import DEPTHS, Depth
from .editor import Edited, Editor, Inversion, invert
from .offset import BDCLS, FIRST_THETAS
from .prompt import Prompt
from .rows import Rows
from .schedule import Schedule
from .search import SEARCH_EFFORTS, Search
from .setup import Setup
from .steering import Steering

__all__ = [
    "BDCLS",
    "DDS",
    "DEPTHS",
    "FIRST_THETAS",
    "SEARCH_EFFORTS",
    "Backend",
    "Batch",
    "Denoiser",
    "Depth",
    "Edited",
    "Editor",
    "Inversion",
    "Meter",
    "Prompt",
    "Rows",
    "SDEdit",
    "Schedule",
    "Search",
    "Setup",
    "Steering",
    "invert",
]
