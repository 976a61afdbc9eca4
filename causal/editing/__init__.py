"""Inversion, editing and baselines, as functions of a denoiser. Nothing here knows about graphs."""

from .backend import Backend, Batch, Denoiser, Meter
from .baselines import DDS, SDEdit
from .editor import Edited, Editor, Inversion, invert
from .offset import BDCLS, FIRST_THETAS
from .prompt import Prompt
from .rows import Rows
from .schedule import Schedule
from .search import SEARCH_EFFORTS, Search
from .setup import Setup

__all__ = [
    "BDCLS",
    "DDS",
    "FIRST_THETAS",
    "SEARCH_EFFORTS",
    "Backend",
    "Batch",
    "Denoiser",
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
    "invert",
]
