"""Adds, reads and deletes the history's runs. A run lists its takes, and runs share equal ones."""

import hashlib
import json
import shutil
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from sqlite3 import Connection
from typing import Any, NamedTuple

from ..errors import CausalError
from ..migrations.takes import upgrade_take
from ..pictures.files import atomic_write
from ..pictures.metadata import Metadata
from ..pictures.source import Pixels
from . import database
from .album import PictureStore, StoredPicture
from .database import Record, parse_record

DAMAGE_WARNING = (
    "Part of the history is damaged, so some earlier takes are left out. Make them again, or "
    "clear them."
)
_PICTURE_FIELDS = ("before", "after", "mask", "stray", "under", "edit")  # of a take or its layers
_LISTED_FIELDS = ("id", "number", "caption", "change", "verdict", "depth", "attempt", "after")
_TAKE_FIELDS = (*_LISTED_FIELDS, "before", "mask", "recipe", "stem", "shows")
_EMPTY_RUN: Record = {"path": "", "prompt": {}, "workflow": None, "seed": "", "report": []}


class Deletion(NamedTuple):
    """What was deleted, or what would be."""

    takes: dict[str, int]  # How many, by node. One that several nodes have counts once.
    starred: int
    token: str  # Identifies exactly these takes.


def short_digest(value: Any, length: int) -> str:
    """Return the first hexadecimal digits of the SHA-256 of a value's JSON."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:length]


def _parse_take(stored: str) -> Record | None:
    """Parse a take of any release, or return None if it is damaged."""
    with suppress(KeyError, TypeError):
        return (take := parse_record(stored, _TAKE_FIELDS)) and upgrade_take(take)
    return None


def _pictures_of(take: Record) -> set[str]:
    """Return the names of all that a take needs, with what it was before it was brushed."""
    parts = take, *take.get("layers", ())
    own = {part[field]["name"] for part in parts for field in _PICTURE_FIELDS if part.get(field)}
    return own | (_pictures_of(take["unbrushed"]) if "unbrushed" in take else set())


class History:
    """One user's history. A `node` is any text that tells one node of one workflow from the rest.

    Each method that deletes takes `agreed`. With "", it only reports what it would delete. With
    that report's token, it deletes only if the same takes would go. With None, it just deletes.
    """

    def __init__(self, folder: Path) -> None:
        self.folder, self.album = folder, PictureStore(folder / "pictures")
        self._database = database.Database(folder)

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Take the lock, and restore any lost stars. Hold it from a run's first `put` to `add`."""
        with self._database.locked():
            self._database.sync_stars()
            yield

    def put(self, pixels: Pixels, metadata: Metadata | None = None) -> StoredPicture:
        """Store a picture for a run. If the run is never added, the next change deletes it."""

        def mark_loose(name: str) -> None:
            with self._database.transaction() as db:
                db.execute("INSERT OR IGNORE INTO loose VALUES (?)", (name,))

        return self.album.put(pixels, metadata, mark_loose)

    def add(self, node: str, run: Record, takes: Sequence[Record], replaces: str = "") -> str:
        """Add a run, and return its id. A run that is made again only becomes the newest.

        The run that it `replaces` is deleted, apart from any starred takes.
        """
        name, now = short_digest([node, run["prompt"], [t["id"] for t in takes]], 16), time.time()
        with self._changing() as db:
            db.execute(
                "INSERT INTO runs VALUES (?, ?, ?, ?, ?) "
                "ON CONFLICT DO UPDATE SET last = excluded.last, json = excluded.json",
                (name, node, now, now, json.dumps(run)),
            )
            db.execute("DELETE FROM takes WHERE run = ?", (name,))
            for take in takes:
                row = name, take["number"], take["id"], take["recipe"], json.dumps(take)
                db.execute("INSERT INTO takes VALUES (?, ?, ?, ?, ?)", row)
                uses = [(*row[:2], n, self.album.disk_bytes(n)) for n in _pictures_of(take)]
                db.executemany("INSERT INTO uses VALUES (?, ?, ?, ?)", uses)
            if replaces not in ("", name):
                database.evict_run(db, replaces)
            database.evict_to_limit(db)
        return name

    def run(self, node: str = "", name: str = "") -> Record | None:
        """Return the run with this id, or else the node's newest, without any damaged takes."""
        with self._reading() as db:
            found = db.execute(
                "SELECT id, first, json FROM runs WHERE id = ? OR node = ? "
                "ORDER BY id = ? DESC, last DESC LIMIT 1",
                (name, node, name),
            ).fetchone()
            if found is None:
                return None
            query = "SELECT json, id IN stars FROM takes WHERE run = ? ORDER BY number"
            rows = db.execute(query, found[:1]).fetchall()
        run = parse_record(found[2], _EMPTY_RUN)
        parsed = ((_parse_take(text), star) for text, star in rows)
        takes = [take | {"starred": bool(star)} for take, star in parsed if take]
        damage = "" if run and len(takes) == len(rows) else DAMAGE_WARNING
        return (run or _EMPTY_RUN) | {
            "id": found[0],
            "time": found[1],
            "takes": takes,
            "damage": damage,
        }

    def take(self, run_id: str, number: int) -> tuple[Record, Record]:
        """Return a run, and one of its takes."""
        run = self.run(name=run_id) or {"takes": []}
        if not (take := next((each for each in run["takes"] if each["number"] == number), None)):
            raise CausalError("That take is no longer in the history.")
        return run, take

    def takes_with_recipe(self, node: str, recipe: str) -> list[Record | None]:
        """Return a node's takes with this recipe, newest first. One that is damaged is None."""
        with self._reading() as db:
            rows = db.execute(
                "SELECT takes.json FROM takes JOIN runs ON runs.id = run "
                "WHERE recipe = ? AND node = ? ORDER BY last DESC",
                (recipe, node),
            )
            return [_parse_take(text) for (text,) in rows]

    def listing(self, node: str | None) -> Record:
        """List the takes of one node or of all, each once, with the run that first made it."""
        with self._reading() as db:
            rows = db.execute(
                "SELECT run, first, takes.id, takes.id IN stars, takes.json FROM takes JOIN runs "
                "ON runs.id = run WHERE coalesce(? = node, true) ORDER BY first, number DESC",
                (node,),
            )
            takes, seen = dict[str, Record](), set()
            for run, at, name, star, text in rows:
                seen.add(name)
                if name not in takes and (take := _parse_take(text)):
                    takes[name] = {"run": run, "time": at, "starred": bool(star)}
                    takes[name] |= {field: take[field] for field in _LISTED_FIELDS}
            return {
                "takes": list(takes.values())[::-1],
                "bytes": sum(database.picture_sizes(db).values()),
                "limit": database.size_limit(db),
                "damage": DAMAGE_WARNING if len(takes) < len(seen) else "",
            }

    def star(self, take: str, is_starred: bool) -> None:
        """Star or unstar a take. Only `erase` deletes a starred one."""
        with self._changing() as db:
            if not db.execute("SELECT 1 FROM takes WHERE id = ?", (take,)).fetchone():
                raise CausalError("That take is no longer in the history.")
            self._database.set_star(db, take, is_starred)

    def set_limit(self, max_bytes: int, agreed: str | None = None) -> Deletion:
        """Set the history's size, and delete the oldest takes that no longer fit."""
        if not 0 <= max_bytes < 2**62:
            raise CausalError("Give the history's size in gigabytes, from 0 up, such as 10.")

        def shrink(db: Connection) -> None:
            db.execute("REPLACE INTO settings VALUES ('limit', ?)", (max_bytes,))
            database.evict_to_limit(db)

        return self._delete(shrink, agreed)

    def clear(self, node: str | None, agreed: str | None = None) -> Deletion:
        """Delete the takes of one node or of all, except stars and each node's newest run."""
        return self._delete(lambda db: database.evict_old_runs(db, node), agreed)

    def erase(self, agreed: str | None = None) -> Deletion:
        """Delete everything, even starred takes and pictures that no record names."""

        def delete_all(db: Connection) -> None:
            db.execute("DELETE FROM runs")
            db.execute("DELETE FROM stars")

        with self.writing():
            deletion = self._delete(delete_all, agreed)
            if agreed != "":
                atomic_write(self.folder / "erased", b"")
                for folder in (*self.folder.glob("starred"), *self.folder.glob("pictures*")):
                    shutil.rmtree(folder)
        return deletion

    def erased_at(self) -> int:
        """Return the time of the last erasure in nanoseconds, or 0. It waits for no lock."""
        marker = self.folder / "erased"
        return marker.stat().st_mtime_ns if marker.exists() else 0

    def _delete(self, delete: Callable[[Connection], None], agreed: str | None) -> Deletion:
        query = "SELECT takes.id, node, takes.id IN stars FROM takes JOIN runs ON runs.id = run"
        with self._changing() as db:
            before = set(db.execute(query))
            delete(db)
            gone = sorted(before.difference(db.execute(query)))
            nodes = Counter({take: node for take, node, _ in gone}.values())
            starred = len({take for take, _, is_starred in gone if is_starred})
            deletion = Deletion(dict(nodes), starred, short_digest(gone, 16))
            if agreed == "":
                db.rollback()
            elif agreed not in (None, deletion.token):
                raise CausalError("The history changed meanwhile, so nothing was deleted.")
        return deletion

    @contextmanager
    def _reading(self) -> Iterator[Connection]:
        """Open a transaction, which takes the lock only if stars must be restored first."""
        with self._database.transaction() as db:
            if not self._database.unsynced_stars(db):
                yield db
                return
        with self.writing(), self._database.transaction() as db:
            yield db

    @contextmanager
    def _changing(self) -> Iterator[Connection]:
        """Open a locked transaction. Once it is committed, delete the files that it left unused."""
        with self.writing():
            with self._database.transaction() as db:
                yield db
            with self._database.transaction() as db:
                query = "SELECT picture, picture IN (SELECT picture FROM uses) FROM loose"
                for name, is_used in db.execute(query).fetchall():
                    if is_used or self.album.remove(name):
                        db.execute("DELETE FROM loose WHERE picture = ?", (name,))
                for partial in self.folder.glob("*/.*.partial"):
                    with suppress(OSError):  # Windows keeps a file that its antivirus has open.
                        partial.unlink()
