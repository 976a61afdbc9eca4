"""Whether one edit worked: judges, verdicts and stray change."""
