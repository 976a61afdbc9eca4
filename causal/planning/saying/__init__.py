"""From one sentence to graph text: its clauses, what each means, and the draft."""
