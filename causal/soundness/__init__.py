"""Whether an edit worked: judges, verdicts, distances and the three axioms."""
