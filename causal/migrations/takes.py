"""Migrates the history's takes, in which earlier releases described an edit twice."""

from typing import Any

_RENAMED = {"attempts": "attempt_log", "kept": "attempt", "settings": "settings_text"}


def upgrade_take(take: dict[str, Any]) -> dict[str, Any]:
    """Return a take with one `record`, as `EditResult.to_record` makes it."""
    if "record" in take:
        return take
    about, account = take.pop("about"), take.pop("account")
    renamed = {_RENAMED.get(key, key): value for key, value in account.items()}
    return take | {"record": {"wants_retry": False, **about, **renamed}}
