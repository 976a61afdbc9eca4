from .editing.diffusion.baselines import DDS as DDS, SDEdit as SDEdit
from .editing.diffusion.bdcls import BDCLS as BDCLS, SEARCH_EFFORTS as SEARCH_EFFORTS
from .editing.diffusion.editor import Settings as Settings
from .editing.diffusion.schedule import DEPTHS as DEPTHS, Depth as Depth
from .editing.interface import Editor as Editor
from .editing.planned_edit import PlannedEdit as PlannedEdit
from .errors import CausalError as CausalError
from .graph.reading import read_graph as read_graph
from .inference.bounds.queries import bound as bound
from .inference.tables.reading import read_table as read_table
from .inference.world import World as World
from .judging.judge import Judge as Judge, NumberQuestion as NumberQuestion, Question as Question
from .judging.verdict import Verdict as Verdict
from .metrics.measuring import Distance as Distance
from .metrics.scores import (
    Scores as Scores,
    scores_json as scores_json,
    scores_report as scores_report,
)
from .models.judges.loading import load_judge as load_judge, load_siglip as load_siglip
from .models.loading import load_model as load_model
from .models.planners import Planner as Planner, say as say
from .pictures.files import load_picture as load_picture
from .pictures.fitting import fit as fit
from .pictures.saving import save_picture as save_picture
from .pictures.source import Source as Source
from .pipeline.composite import composite as composite
from .pipeline.edit import edit as edit
from .pipeline.look import look_of as look_of
from .pipeline.recipes import make_editor as make_editor
from .pipeline.result import EditResult as EditResult, Result as Result
from .pipeline.scoring import (
    score as score,
    score_editor as score_editor,
    stray_changes as stray_changes,
)
from .planning.catalogue import SCENES as SCENES
from .planning.plan import Plan as Plan
from .planning.planner import make_plan as make_plan
from .planning.request import Request as Request
from .research.audit import audit as audit
from .research.compare import compare as compare
from .research.survey import survey as survey
