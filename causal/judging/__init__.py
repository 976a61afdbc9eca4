"""Whether one edit worked: reading factors with a judge, stray change, and verdicts."""
