"""What a survey found, and how far to trust it."""

from ..graph import facts_text
from ..text.phrasing import counted, listed
from ..text.report import Report, heading, paragraph, table, warning
from .tally import Tally, consequences

MOST_ROWS = 200
DOUBTFUL_SHARE = 0.2


def survey_report(tally: Tally, *, from_model: bool) -> Report:
    learnt = [name for name in consequences(tally.graph) if name in tally.columns]
    rows = [
        (
            f"{name} = {value}",
            facts_text(situation),
            f"{count / rate.total:.0%}",
            "{:.0%} to {:.0%}".format(*rate.interval),
            f"{count} of {rate.total}",
            rate.unsure,
        )
        for name in learnt
        for situation, value, count, rate in tally.rates(name)
    ]
    total = tally.counted + tally.left_out.total() + len(tally.unreadable)
    title = f"{tally.counted:,} of {counted(total, 'picture')} counted, {tally.unsure:,} unsure"
    warnings = [f"Left out: {counted(n, 'picture')} {why}." for why, n in tally.left_out.items()]
    warnings += [f"Left out: {why}" for why in tally.unreadable[:MOST_ROWS]]
    if unread := [name for name in consequences(tally.graph) if name not in learnt]:
        warnings.append(
            f"Nothing was learnt of {listed(unread)}: the judge cannot read it or a cause."
        )
    if tally.unsure > DOUBTFUL_SHARE * tally.counted:
        warnings.append("The judge was often unsure. Give the values plainer words, or a question.")
    notes = ["An unsure picture counts as its likeliest value, and widens the interval both ways."]
    if from_model:
        notes.append("The causes were asked for equally often, so state them in an edit's facts.")
    if len(rows) > MOST_ROWS:
        notes.append(f"{len(rows) - MOST_ROWS} more chances are in the table.")
    header = ("Outcome", "When", "Chance", "95% interval", "Pictures", "Unsure")
    return Report(
        heading(title),
        *map(warning, warnings),
        table(header, rows[:MOST_ROWS]),
        paragraph(" ".join(notes)),
    )
