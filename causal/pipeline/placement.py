"""Telling an editor, in words, where the artist has put a thing."""

from collections.abc import Mapping
from dataclasses import replace

from ..editing.planned_edit import PlannedEdit
from ..errors import CausalError
from ..judging.effects import changed_things, destinations
from ..pictures.places import WHOLE, Place, Rect
from ..planning.instructions import InstructionPattern, followed_by
from ..planning.plan import Plan
from ..planning.relations import thing_named
from ..text.phrasing import join_and

_PARTS = (
    ("upper left", "top", "upper right"),
    ("left", "middle", "right"),
    ("lower left", "bottom", "lower right"),
)
_LEAST_MOVE = 0.02  # share of the picture, below which a direction is not named


def check_moves(plan: Plan, places: Mapping[str, Place]) -> None:
    """Refuse two boxes for a thing that is to come or to go."""
    things = changed_things(plan.world.graph, plan.rows[0])
    for name, place in places.items():
        is_move = place.is_move and place.surrounding
        if is_move and name in things and things[name].event in ("comes", "goes"):
            raise CausalError(
                f"The place of {name} is a move, but the change does not move it. Give it one "
                f'box, or say "move the {things[name].noun}".'
            )


def with_placement(plan: Plan, edit: PlannedEdit, places: Mapping[str, Place]) -> PlannedEdit:
    """Add to an instruction where each thing goes. `places` are in the editor's own picture."""
    graph = plan.world.graph
    if not (places and InstructionPattern(plan.request.pattern).says_changes):
        return edit
    things, sentences = changed_things(graph, edit), []
    for name, end in destinations(graph, edit, places).items():
        words = graph.factors[name].words(edit.expected[name]) or name
        noun = things[name].noun if name in things else thing_named(words)
        if places[name].surrounding:
            way = _direction(places[name].outline, end)
            sentences.append(f"Move the {noun}{way} so that it is {_position(end)}.")
        else:
            sentences.append(f"Put the {noun} {_position(end)}.")
    return replace(edit, instruction=followed_by(edit.instruction, *sentences))


def _direction(start: Rect, end: Rect) -> str:
    (x0, y0), (x1, y1) = _middle(start), _middle(end)
    steps = {"to the left": x0 - x1, "to the right": x1 - x0, "up": y0 - y1, "down": y1 - y0}
    ways = [way for way, step in steps.items() if step > _LEAST_MOVE]
    return f" {join_and(ways)}," if ways else ""


def _position(rect: Rect) -> str:
    left, top, right, bottom = rect = rect.shared_with(WHOLE)
    column, row = (min(max(int(3 * share), 0), 2) for share in _middle(rect))
    return (
        f"at the {_PARTS[row][column]} of the picture, from {left:.0%} to {right:.0%} of the way "
        f"across and from {top:.0%} to {bottom:.0%} of the way down"
    )


def _middle(rect: Rect) -> tuple[float, float]:
    return (rect.left + rect.right) / 2, (rect.top + rect.bottom) / 2
