"""BD-CLS-Edit, its inversion and the baselines, as functions of a denoiser."""

from .backend import Backend, BatchPrompts, Denoiser, Meter, Setup, Shelf
from .baselines import DDS, SDEdit
from .batch import Method
from .bdcls import BDCLS, FIRST_THETAS, SEARCH_EFFORTS, ThetaSearch
from .conditioning import Conditioning, Steering
from .editor import DiffusionEditor, Edited, Inversion, LatentEditor
from .regions import Regional
from .schedule import DEPTHS, Depth, Schedule
from .settings import Settings
