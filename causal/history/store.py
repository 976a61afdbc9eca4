"""The history's records, in SQLite. A run lists its takes, and runs share those that are equal."""

import hashlib
import json
import sqlite3
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from ..errors import CausalError
from .album import Album

VERSION = 1
USUAL_LIMIT, MOST_RUNS = 10 * 10**9, 2000
NODES_SPARED = 4
"""The newest run of so many nodes is never cleared, since ComfyUI would not make it again."""
PARTS = ("before", "after", "mask", "stray")
LISTED = ("id", "number", "caption", "change", "verdict", "depth", "attempt", "after")

Record = dict[str, Any]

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
CREATE INDEX IF NOT EXISTS by_recipe ON takes (recipe);
CREATE INDEX IF NOT EXISTS by_take ON uses (run, number);
PRAGMA user_version = {VERSION};
"""
_CLEARABLE = f"""
SELECT id FROM runs WHERE coalesce(? = node, true) AND id NOT IN (
    SELECT id FROM (SELECT id, max(last) AS at FROM runs GROUP BY node ORDER BY at DESC
    LIMIT {NODES_SPARED})
) AND id IN (SELECT run FROM takes WHERE id NOT IN stars) ORDER BY last
"""


class History:
    """`node` is any text that tells one node of one workflow from all others."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.album = folder, Album(folder / "pictures")
        self.writing = threading.RLock()
        """Hold it from putting pictures in the album until their run is added."""

    def add(self, node: str, run: Record, takes: Sequence[Record]) -> str:
        """Returns the run's id. A run that is made again only becomes the newest."""
        same = [node, run["prompt"], [take["id"] for take in takes]]
        name, now = short_digest(same, 16), time.time()
        with self.writing, self._open() as db:
            db.execute(
                "INSERT INTO runs VALUES (?, ?, ?, ?, ?) "
                "ON CONFLICT DO UPDATE SET last = excluded.last, json = excluded.json",
                (name, node, now, now, json.dumps(run)),
            )
            db.execute("DELETE FROM takes WHERE run = ?", (name,))
            for take in takes:
                key = name, take["number"]
                row = *key, take["id"], take["recipe"], json.dumps(take)
                db.execute("INSERT INTO takes VALUES (?, ?, ?, ?, ?)", row)
                pictures = (take[part]["name"] for part in PARTS if take.get(part))
                uses = [(*key, each, self.album.bytes_of(each)) for each in pictures]
                db.executemany("INSERT INTO uses VALUES (?, ?, ?, ?)", uses)
        self._make_room()
        return name

    def run(self, node: str = "", name: str = "") -> Record | None:
        """The run with this id, or else the node's newest."""
        with self._open() as db:
            found = db.execute(
                "SELECT id, first, json FROM runs WHERE id = ? OR node = ? "
                "ORDER BY id = ? DESC, last DESC LIMIT 1",
                (name, node, name),
            ).fetchone()
            if found is None:
                return None
            rows = db.execute(
                "SELECT json, id IN stars FROM takes WHERE run = ? ORDER BY number", found[:1]
            )
            takes = [json.loads(text) | {"starred": bool(star)} for text, star in rows]
        return json.loads(found[2]) | {"id": found[0], "time": found[1], "takes": takes}

    def take(self, run: str, number: int) -> tuple[Record, Record]:
        """The run, and that take of it."""
        found = self.run(name=run)
        for take in found["takes"] if found else ():
            if found and take["number"] == number:
                return found, take
        raise CausalError("That take is no longer in the history.")

    def made_by(self, node: str, recipe: str) -> Record | None:
        with self._open() as db:
            found = db.execute(
                "SELECT takes.json FROM takes JOIN runs ON runs.id = run "
                "WHERE recipe = ? AND node = ? ORDER BY last DESC LIMIT 1",
                (recipe, node),
            ).fetchone()
        return found and json.loads(found[0])

    def listing(self, node: str | None) -> Record:
        """The takes of one node or of all, each once, with the run that first made it."""
        with self._open() as db:
            rows = db.execute(
                "SELECT run, min(first), takes.id IN stars, takes.json FROM takes "
                "JOIN runs ON runs.id = run WHERE coalesce(? = node, true) "
                "GROUP BY takes.id ORDER BY 2 DESC, number",
                (node,),
            )
            takes = [
                {"run": run, "time": at, "starred": bool(star)} | _listed(json.loads(text))
                for run, at, star, text in rows
            ]
            return {"takes": takes, "bytes": _size(db), "limit": _limit(db)}

    def star(self, take: str, is_starred: bool) -> None:
        with self.writing, self._open() as db:
            if not db.execute("SELECT 1 FROM takes WHERE id = ?", (take,)).fetchone():
                raise CausalError("That take is no longer in the history.")
            db.execute("DELETE FROM stars WHERE take = ?", (take,))
            db.executemany("INSERT INTO stars VALUES (?)", [(take,)] * is_starred)

    def set_limit(self, most_bytes: int) -> None:
        if not 0 <= most_bytes < 2**62:
            raise CausalError("Give the history's size as a number of gigabytes, such as 10.")
        with self.writing, self._open() as db:
            db.execute("REPLACE INTO settings VALUES ('limit', ?)", (most_bytes,))
        self._make_room()

    def clear(self, node: str | None) -> None:
        """All but what is starred or spared, of one node or of all."""
        with self.writing, self._open() as db:
            for (run,) in db.execute(_CLEARABLE, (node,)).fetchall():
                _clear(db, run)
        self._make_room()

    def _make_room(self) -> None:
        """The runs that were made longest ago go first. Files go only once no record names them."""
        with self.writing:
            with self._open() as db:
                for (run,) in db.execute(_CLEARABLE, (None,)).fetchall():
                    (runs,) = db.execute("SELECT count(*) FROM runs").fetchone()
                    if _size(db) <= _limit(db) and runs <= MOST_RUNS:
                        break
                    _clear(db, run)
                used = {name for (name,) in db.execute("SELECT picture FROM uses")}
            for name in self.album.names() - used:
                self.album.remove(name)

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        """One transaction."""
        path = self.folder / "history.sqlite"
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            with closing(sqlite3.connect(path, timeout=30)) as db, db:
                (version,) = db.execute("PRAGMA user_version").fetchone()
                if version > VERSION:
                    raise CausalError(f"{path} is from a later Causal Edit. Update the pack.")
                if not version:
                    self._start(db)
                db.execute("PRAGMA foreign_keys = ON")
                yield db
        except (OSError, sqlite3.Error) as error:
            raise CausalError(
                f"The history cannot be used: {error}. Make room on its disk, or move "
                f"{self.folder} away to start a new one."
            ) from error

    def _start(self, db: sqlite3.Connection) -> None:
        """Pictures whose records are lost may be starred ones, so they are put aside."""
        with self.writing:
            if not db.execute("PRAGMA user_version").fetchone()[0] and self.album.names():
                self.album.folder.rename(self.folder / f"pictures before {time.time():.0f}")
            db.executescript(_SCHEMA)


def short_digest(value: Any, length: int) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:length]


def _listed(take: Mapping[str, Any]) -> Record:
    return {name: take[name] for name in LISTED}


def _size(db: sqlite3.Connection) -> int:
    query = "SELECT total(bytes) FROM (SELECT max(bytes) AS bytes FROM uses GROUP BY picture)"
    return int(db.execute(query).fetchone()[0])


def _limit(db: sqlite3.Connection) -> int:
    found = db.execute("SELECT value FROM settings WHERE name = 'limit'").fetchone()
    return found[0] if found else USUAL_LIMIT


def _clear(db: sqlite3.Connection, run: str) -> None:
    db.execute("DELETE FROM takes WHERE run = ? AND id NOT IN stars", (run,))
    db.execute("DELETE FROM runs WHERE id = ? AND id NOT IN (SELECT run FROM takes)", (run,))
