"""The history's SQLite file: its tables, its transactions, and the lock that all writers share.

Each starred take's rows, in a file of its own, so that it outlives a lost or older database.
"""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from sqlite3 import Connection
from typing import Any

from filelock import FileLock

from ..errors import CausalError
from ..pictures.files import write_whole

VERSION = 2
LOCK_SECONDS = 120

Record = dict[str, Any]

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
PRAGMA user_version = {VERSION};
"""


class Database:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._lock = FileLock(folder / "history.lock", LOCK_SECONDS)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keeps out other threads and processes. The system releases it if its holder is killed."""
        with self._explained(), self._lock:
            yield

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        path = self.folder / "history.sqlite"
        with self._explained(), closing(sqlite3.connect(path, timeout=30)) as db, db:
            db.text_factory = lambda stored: stored.decode(errors="replace")
            (version,) = db.execute("PRAGMA user_version").fetchone()
            if version > VERSION:
                raise CausalError(f"{path} is from a later Causal Edit. Update the pack.")
            if version < VERSION:
                with self._lock:
                    db.executescript(_SCHEMA)
            db.executescript("PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON; BEGIN")
            yield db

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            yield
        except TimeoutError as error:
            raise CausalError(
                f"Another ComfyUI has kept the history in {self.folder} busy for {LOCK_SECONDS} "
                "seconds. Close it if it is stuck."
            ) from error
        except (OSError, sqlite3.Error) as error:
            raise CausalError(
                f"The history cannot be used: {error}. Make room on its disk, or move "
                f"{self.folder} away to start a new one."
            ) from error


def parsed(stored: str | bytes, needed: Iterable[str]) -> Record | None:
    """None if it is damaged, or lacks a needed field."""
    try:
        record = json.loads(stored)
    except (ValueError, TypeError, RecursionError):
        return None
    return record if isinstance(record, dict) and record.keys() >= set(needed) else None


_ROWS = {
    "runs": "SELECT * FROM runs WHERE id IN (SELECT run FROM takes WHERE id = ?)",
    "takes": "SELECT * FROM takes WHERE id = ?",
    "uses": "SELECT uses.* FROM takes JOIN uses USING (run, number) WHERE id = ?",
}


class Stars:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def add(self, db: Connection, take: str) -> None:
        rows = {table: db.execute(query, (take,)).fetchall() for table, query in _ROWS.items()}
        write_whole(self.folder / f"{take}.json", json.dumps(rows, default=repr).encode())
        db.execute("INSERT OR IGNORE INTO stars VALUES (?)", (take,))

    def remove(self, db: Connection, take: str) -> None:
        (self.folder / f"{take}.json").unlink(missing_ok=True)
        db.execute("DELETE FROM stars WHERE take = ?", (take,))

    def unmatched(self, db: Connection) -> set[str]:
        """The takes that only a file, or only the database, has as starred."""
        listed = {take for (take,) in db.execute("SELECT take FROM stars")}
        return set(filter(str.isalnum, listed ^ {f.stem for f in self.folder.glob("*.json")}))

    def match(self, db: Connection) -> None:
        """A star in either place counts."""
        for take in self.unmatched(db):
            file = self.folder / f"{take}.json"
            rows = (file.exists() and parsed(file.read_bytes(), _ROWS)) or {}
            for table in _ROWS:
                for row in rows.get(table, ()):
                    marks = ", ".join("?" * len(row))
                    db.execute(f"INSERT OR IGNORE INTO {table} VALUES ({marks})", row)
            self.add(db, take)
