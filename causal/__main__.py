"""`python -m causal` is the same program as `causal-edit`."""

from .cli import main

raise SystemExit(main())
