"""From what an editor made to what the user gets: compositing, judging, and the result."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from torch import Tensor

from ..editing.planned_edit import PlannedEdit
from ..errors import AlignmentError
from ..judging.asked import ChangeWords
from ..judging.checker import Checker
from ..judging.judge import Judge
from ..judging.stray import find_stray
from ..judging.verdict import Verdict
from ..pictures.compositing import Composite
from ..pictures.fitting import composite_edit, judge_view
from ..pictures.source import Pixels, Source
from ..planning.plan import Plan
from .result import EditResult
from .retry import WorkingEdit

LEFT_AS_IT_WAS = "The editor's picture lines up with no part of the photograph, so it is not used."


@dataclass(frozen=True, eq=False)
class Finisher:
    plan: Plan
    sources: Mapping[int, Source]
    """By key."""
    judge: Judge | None
    editor: object = None
    """It may know where its edits belong."""
    unedited: Mapping[int, Tensor] = field(default_factory=dict)
    """What the editor makes of each source with no edit, if that is known."""

    def check(
        self, edits: Sequence[PlannedEdit], made: Sequence[Tensor]
    ) -> Sequence[Verdict | None]:
        """The judge sees what the user would get. Only a small view of each is kept."""
        if self._checker is None:
            return [None] * len(edits)
        pairs = zip(edits, made, strict=True)
        return self._checker(edits, (self._view(e, self._composite(e, m).pixels) for e, m in pairs))

    def result(self, draft: WorkingEdit) -> EditResult:
        edit, verdict = draft.edit, draft.attempts[draft.kept].verdict
        whole = self._composite(edit, draft.picture)
        failed = {check.factor for check in verdict.failures} if verdict else ()
        warnings = self._strays(edit, whole.pixels) if whole.changed.any() and not verdict else []
        if LEFT_AS_IT_WAS in whole.repairs:
            warnings.append(f"Variation {edit.variation + 1} is not edited. {LEFT_AS_IT_WAS}")
        return EditResult(
            whole.pixels,
            self.sources[edit.picture].metadata.after(whole.changed),
            facts={name: value for name, value in edit.expected.items() if name not in failed},
            changed=whole.changed,
            plan=self.plan,
            edit=edit,
            attempts=draft.attempts,
            kept=draft.kept,
            repairs=whole.repairs,
            source_warnings=warnings,
        )

    @cached_property
    def _checker(self) -> Checker | None:
        if self.judge is None:
            return None
        views = {key: judge_view(source) for key, source in self.sources.items()}
        return Checker(self.plan, self.judge, views, self.editor)

    def _strays(self, edit: PlannedEdit, pixels: Pixels) -> list[str]:
        """With no judge there is no verdict, but the check that needs no weights still warns."""
        views = judge_view(self.sources[edit.picture]), self._view(edit, pixels)
        stray = find_stray(*views, asked=ChangeWords.of(self.plan.world.graph, edit))
        return [] if stray.passed else [f"In variation {edit.variation + 1}, {stray}."]

    def _composite(self, edit: PlannedEdit, made: Tensor) -> Composite:
        is_wide = ChangeWords.of(self.plan.world.graph, edit).is_wide
        source = self.sources[edit.picture]
        try:
            return composite_edit(source, made, self.unedited.get(edit.picture), is_wide)
        except AlignmentError:  # The other edits must not be lost with it, and a retry may mend it.
            return Composite(source.pixels, np.zeros(source.size, np.uint8), (LEFT_AS_IT_WAS,))

    def _view(self, edit: PlannedEdit, pixels: Pixels) -> Tensor:
        return judge_view(Source(pixels, self.sources[edit.picture].metadata))
