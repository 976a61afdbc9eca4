"""The history's SQLite database: its tables, transactions, lock, stars and eviction."""

import json
import sqlite3
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from sqlite3 import Connection
from typing import Any

from filelock import FileLock

from ..errors import CausalError
from ..pictures.files import atomic_write

Record = dict[str, Any]

_VERSION = 2
_LOCK_TIMEOUT_SECONDS = 120
_DEFAULT_LIMIT_BYTES = 10 * 10**9
_MAX_RUNS = 2000
_SPARED_NODES = 4  # The latest so many keep their newest run, which ComfyUI would not make again.

# `loose` has the pictures that are being written, or that a deleted take used. No other is ever
# deleted, since a picture that this database does not know may belong to a newer copy of it.
_SCHEMA = f"""
CREATE TABLE IF NOT EXISTS runs (id TEXT PRIMARY KEY, node TEXT, first REAL, last REAL, json TEXT);
CREATE TABLE IF NOT EXISTS takes (
    run TEXT REFERENCES runs ON DELETE CASCADE, number INTEGER, id TEXT, recipe TEXT, json TEXT,
    PRIMARY KEY (run, number)
);
CREATE TABLE IF NOT EXISTS uses (
    run TEXT, number INTEGER, picture TEXT, bytes INTEGER,
    FOREIGN KEY (run, number) REFERENCES takes ON DELETE CASCADE
);
CREATE TABLE IF NOT EXISTS stars (take TEXT PRIMARY KEY);
CREATE TABLE IF NOT EXISTS settings (name TEXT PRIMARY KEY, value);
CREATE TABLE IF NOT EXISTS loose (picture TEXT PRIMARY KEY);
CREATE TRIGGER IF NOT EXISTS loosen AFTER DELETE ON uses BEGIN
    INSERT OR IGNORE INTO loose VALUES (old.picture);
END;
CREATE INDEX IF NOT EXISTS by_recipe ON takes (recipe);
CREATE INDEX IF NOT EXISTS by_id ON takes (id);
CREATE INDEX IF NOT EXISTS by_take ON uses (run, number);
CREATE INDEX IF NOT EXISTS by_picture ON uses (picture);
PRAGMA user_version = {_VERSION};
"""
_ROWS_OF_A_TAKE = {
    "runs": "SELECT * FROM runs WHERE id IN (SELECT run FROM takes WHERE id = ?)",
    "takes": "SELECT * FROM takes WHERE id = ?",
    "uses": "SELECT uses.* FROM takes JOIN uses USING (run, number) WHERE id = ?",
}
_EVICTABLE_RUNS = """
SELECT id FROM runs WHERE coalesce(:node = node, true) AND id NOT IN (
    SELECT id FROM (SELECT id, max(last) AS at FROM runs GROUP BY node ORDER BY at DESC
    LIMIT :spared)
) ORDER BY last
"""
_UNSTARRED_PICTURES = """
SELECT picture FROM takes JOIN uses USING (run, number) WHERE run = ? AND id NOT IN stars
"""


class Database:
    """The SQLite file, and a backup of each starred take's rows that outlives a lost database."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._starred = folder, folder / "starred"
        self._lock = FileLock(folder / "history.lock", _LOCK_TIMEOUT_SECONDS)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep out other threads and processes. The lock is released if its holder is killed."""
        with self._explaining_errors(), self._lock:
            yield

    @contextmanager
    def transaction(self) -> Iterator[Connection]:
        """Open a transaction, after creating or upgrading the tables if need be."""
        path = self._folder / "history.sqlite"
        with self._explaining_errors(), closing(sqlite3.connect(path, timeout=30)) as db, db:
            db.text_factory = lambda stored: stored.decode(errors="replace")
            (version,) = db.execute("PRAGMA user_version").fetchone()
            if version > _VERSION:
                raise CausalError(f"{path} is from a later Causal Edit. Update the pack.")
            if version < _VERSION:
                with self._lock:
                    db.executescript(_SCHEMA)
            db.executescript("PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON; BEGIN")
            yield db

    def set_star(self, db: Connection, take: str, is_starred: bool) -> None:
        """Star a take and back up its rows, or undo both."""
        backup = self._starred / f"{take}.json"
        if is_starred:
            rows = {
                table: db.execute(q, (take,)).fetchall() for table, q in _ROWS_OF_A_TAKE.items()
            }
            atomic_write(backup, json.dumps(rows, default=repr).encode())
            db.execute("INSERT OR IGNORE INTO stars VALUES (?)", (take,))
        else:
            backup.unlink(missing_ok=True)
            db.execute("DELETE FROM stars WHERE take = ?", (take,))

    def unsynced_stars(self, db: Connection) -> set[str]:
        """Return the takes that only a backup, or only the database, has as starred."""
        starred = {take for (take,) in db.execute("SELECT take FROM stars")}
        return set(filter(str.isalnum, starred ^ {f.stem for f in self._starred.glob("*.json")}))

    def sync_stars(self) -> None:
        """Restore the starred takes that the database lacks, and back up those that lack a file."""
        with self.transaction() as db:
            for take in self.unsynced_stars(db):
                backup = self._starred / f"{take}.json"
                rows = (
                    backup.exists() and parse_record(backup.read_bytes(), _ROWS_OF_A_TAKE)
                ) or {}
                for table in _ROWS_OF_A_TAKE:
                    for row in rows.get(table, ()):
                        marks = ", ".join("?" * len(row))
                        db.execute(f"INSERT OR IGNORE INTO {table} VALUES ({marks})", row)
                self.set_star(db, take, True)

    @contextmanager
    def _explaining_errors(self) -> Iterator[None]:
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            yield
        except TimeoutError as error:
            raise CausalError(
                f"Another ComfyUI has kept the history in {self._folder} busy for "
                f"{_LOCK_TIMEOUT_SECONDS} seconds. Close it if it is stuck."
            ) from error
        except (OSError, sqlite3.Error) as error:
            raise CausalError(
                f"The history cannot be used: {error}. Make room on its disk, or move "
                f"{self._folder} away to start a new one."
            ) from error


def parse_record(stored: str | bytes, required: Iterable[str]) -> Record | None:
    """Parse a stored JSON object. Returns None if it is damaged, or lacks a required field."""
    with suppress(ValueError, TypeError, RecursionError):
        if isinstance(record := json.loads(stored), dict) and record.keys() >= set(required):
            return record
    return None


def picture_sizes(db: Connection) -> dict[str, int]:
    """Return the bytes of each picture that a take uses."""
    query = "SELECT picture, coalesce(max(CAST(bytes AS INTEGER)), 0) FROM uses GROUP BY picture"
    return dict(db.execute(query))


def size_limit(db: Connection) -> int:
    """Return the most bytes that the pictures may take."""
    found = db.execute("SELECT value FROM settings WHERE name = 'limit'").fetchone()
    return found[0] if found and isinstance(found[0], int) else _DEFAULT_LIMIT_BYTES


def evict_to_limit(db: Connection) -> None:
    """Delete the unstarred takes of the oldest runs, until the history is within its limits."""
    sizes, limit = picture_sizes(db), size_limit(db)
    uses = Counter(name for (name,) in db.execute("SELECT picture FROM uses"))
    size, (runs,) = sum(sizes.values()), db.execute("SELECT count(*) FROM runs").fetchone()
    for (run,) in db.execute(_EVICTABLE_RUNS, {"node": None, "spared": _SPARED_NODES}).fetchall():
        if size <= limit and runs <= _MAX_RUNS:
            break
        for (name,) in db.execute(_UNSTARRED_PICTURES, (run,)).fetchall():
            uses[name] -= 1
            size -= 0 if uses[name] else sizes[name]
        runs -= evict_run(db, run)


def evict_old_runs(db: Connection, node: str | None) -> None:
    """Delete the unstarred takes of one node or of all, except those of each node's newest run."""
    for (run,) in db.execute(_EVICTABLE_RUNS, {"node": node, "spared": -1}).fetchall():
        evict_run(db, run)


def evict_run(db: Connection, run: str) -> bool:
    """Delete a run's unstarred takes. Returns whether none was starred, so that it went too."""
    db.execute("DELETE FROM takes WHERE run = ? AND id NOT IN stars", (run,))
    query = "DELETE FROM runs WHERE id = ? AND NOT EXISTS (SELECT 1 FROM takes WHERE run = runs.id)"
    return db.execute(query, (run,)).rowcount > 0
