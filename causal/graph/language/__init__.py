"""The graph language. `parser` is the entry point, and the other modules are its steps.

Names may hold spaces and keywords, so what a line means depends on the names in the other lines.
No context-free parser can read that, and each step consults a `Vocabulary` of the names so far.
"""
