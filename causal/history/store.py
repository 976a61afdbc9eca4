"""The history's records. A run lists its takes, and runs share those that are equal.

Which takes go when the history is cleared or over its size. These delete only records.
"""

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
from ..pictures.files import write_whole
from ..pictures.metadata import Metadata
from ..pictures.source import Pixels
from .album import Album, Picture
from .database import Database, Record, Stars, parsed

PARTS = ("before", "after", "mask", "stray")
LISTED = ("id", "number", "caption", "change", "verdict", "depth", "attempt", "after")
TAKE_FIELDS = (*LISTED, "before", "mask", "recipe", "stem", "shows", "about", "account")
DAMAGED = (
    "Part of the history is damaged, so some earlier takes are left out. Make them again, or "
    "clear them."
)
_DAMAGED_RUN: Record = {"path": "", "prompt": {}, "workflow": None, "seed": "", "report": []}


class Deletion(NamedTuple):
    """What a deletion takes."""

    takes: dict[str, int]
    """How many, by node. One that several nodes have counts once."""
    starred: int
    token: str
    """Names exactly these takes. Give it as `agreed`, to be sure that no others go."""


class History:
    """`node` is any text that tells one node of one workflow from all others.

    Each way of deleting takes an `agreed`. With "", it only tells what it would delete.
    """

    def __init__(self, folder: Path) -> None:
        self.folder, self.album = folder, Album(folder / "pictures")
        self._database, self._stars = Database(folder), Stars(folder / "starred")
        self.writing = self._database.locked
        """Hold it from a run's first `put` until it is added."""

    def put(self, pixels: Pixels, metadata: Metadata | None = None) -> Picture:
        """If its run is never added, as after a crash, the next change deletes it."""

        def loosen(name: str) -> None:
            with self._database.transaction() as db:
                db.execute("INSERT OR IGNORE INTO loose VALUES (?)", (name,))

        return self.album.put(pixels, metadata, loosen)

    def add(self, node: str, run: Record, takes: Sequence[Record]) -> str:
        """Returns the run's id. A run that is made again only becomes the newest."""
        same = [node, run["prompt"], [take["id"] for take in takes]]
        name, now = short_digest(same, 16), time.time()
        with self._changing() as db:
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
            make_room(db)
        return name

    def run(self, node: str = "", name: str = "") -> Record | None:
        """The run with this id, or else the node's newest. `damage` says if a part is left out."""
        with self._reading() as db:
            found = db.execute(
                "SELECT id, first, json FROM runs WHERE id = ? OR node = ? "
                "ORDER BY id = ? DESC, last DESC LIMIT 1",
                (name, node, name),
            ).fetchone()
            if found is None:
                return None
            rows = db.execute(
                "SELECT json, id IN stars FROM takes WHERE run = ? ORDER BY number", found[:1]
            ).fetchall()
        run = parsed(found[2], _DAMAGED_RUN)
        takes = [
            take | {"starred": bool(star)}
            for text, star in rows
            if (take := parsed(text, TAKE_FIELDS))
        ]
        damage = "" if run and len(takes) == len(rows) else DAMAGED
        known = {"id": found[0], "time": found[1], "takes": takes, "damage": damage}
        return (run or _DAMAGED_RUN) | known

    def take(self, run: str, number: int) -> tuple[Record, Record]:
        """The run, and that take of it."""
        found = self.run(name=run)
        for take in found["takes"] if found else ():
            if found and take["number"] == number:
                return found, take
        raise CausalError("That take is no longer in the history.")

    def made_by(self, node: str, recipe: str) -> list[Record | None]:
        """The takes with this recipe, newest first. One that is damaged is None."""
        with self._reading() as db:
            rows = db.execute(
                "SELECT takes.json FROM takes JOIN runs ON runs.id = run "
                "WHERE recipe = ? AND node = ? ORDER BY last DESC",
                (recipe, node),
            )
            return [parsed(text, TAKE_FIELDS) for (text,) in rows]

    def listing(self, node: str | None) -> Record:
        """The takes of one node or of all, each once, with the run that first made it."""
        with self._reading() as db:
            rows = db.execute(
                "SELECT run, first, takes.id, takes.id IN stars, takes.json FROM takes "
                "JOIN runs ON runs.id = run WHERE coalesce(? = node, true) "
                "ORDER BY first, number DESC",
                (node,),
            )
            takes, seen = dict[str, Record](), set()
            for run, at, name, star, text in rows:
                seen.add(name)
                if name not in takes and (take := parsed(text, TAKE_FIELDS)):
                    takes[name] = {"run": run, "time": at, "starred": bool(star)}
                    takes[name] |= {field: take[field] for field in LISTED}
            return {
                "takes": list(takes.values())[::-1],
                "bytes": sum(picture_sizes(db).values()),
                "limit": size_limit(db),
                "damage": DAMAGED if len(takes) < len(seen) else "",
            }

    def star(self, take: str, is_starred: bool) -> None:
        with self._changing() as db:
            if not db.execute("SELECT 1 FROM takes WHERE id = ?", (take,)).fetchone():
                raise CausalError("That take is no longer in the history.")
            (self._stars.add if is_starred else self._stars.remove)(db, take)

    def set_limit(self, most_bytes: int, agreed: str | None = None) -> Deletion:
        if not 0 <= most_bytes < 2**62:
            raise CausalError("Give the history's size in gigabytes, from 0 up, such as 10.")

        def shrink(db: Connection) -> None:
            db.execute("REPLACE INTO settings VALUES ('limit', ?)", (most_bytes,))
            make_room(db)

        return self._delete(shrink, agreed)

    def clear(self, node: str | None, agreed: str | None = None) -> Deletion:
        """Of one node or of all, everything but the starred takes and each node's newest run."""
        return self._delete(lambda db: clear(db, node), agreed)

    def erase(self, agreed: str | None = None) -> Deletion:
        """Everything, with the starred takes and the pictures that no record names."""

        def forget(db: Connection) -> None:
            db.execute("DELETE FROM runs")
            db.execute("DELETE FROM stars")

        with self.writing():
            deletion = self._delete(forget, agreed)
            if agreed != "":
                write_whole(self.folder / "erased", b"")
                for folder in (*self.folder.glob("starred"), *self.folder.glob("pictures*")):
                    shutil.rmtree(folder)
        return deletion

    def erased_at(self) -> int:
        """0 if it never was. This waits for no lock."""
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
        with self._database.transaction() as db:
            if not self._stars.unmatched(db):
                yield db
                return
        with self._changing() as db:
            yield db

    @contextmanager
    def _changing(self) -> Iterator[Connection]:
        """Files go only once the records that named them are gone for good."""
        with self.writing():
            with self._database.transaction() as db:
                self._stars.match(db)
            with self._database.transaction() as db:
                yield db
            self._sweep()

    def _sweep(self) -> None:
        with self._database.transaction() as db:
            query = "SELECT picture, picture IN (SELECT picture FROM uses) FROM loose"
            for name, is_used in db.execute(query).fetchall():
                if is_used or self.album.remove(name):
                    db.execute("DELETE FROM loose WHERE picture = ?", (name,))
            for partial in self.folder.glob("*/.*.partial"):
                with suppress(OSError):  # Windows keeps a file that its antivirus has open.
                    partial.unlink()


def short_digest(value: Any, length: int) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:length]


USUAL_LIMIT, MOST_RUNS = 10 * 10**9, 2000
NODES_SPARED = 4
"""The size never costs so many nodes their newest run, since ComfyUI would not make it again."""

_OLDEST_FIRST = """
SELECT id FROM runs WHERE coalesce(:node = node, true) AND id NOT IN (
    SELECT id FROM (SELECT id, max(last) AS at FROM runs GROUP BY node ORDER BY at DESC
    LIMIT :spared)
) ORDER BY last
"""
_UNSTARRED_PICTURES = """
SELECT picture FROM takes JOIN uses USING (run, number) WHERE run = ? AND id NOT IN stars
"""


def clear(db: Connection, node: str | None) -> None:
    """Of one node or of all, everything but the starred takes and each node's newest run."""
    for (run,) in db.execute(_OLDEST_FIRST, {"node": node, "spared": -1}).fetchall():
        _clear_run(db, run)


def make_room(db: Connection) -> None:
    """The runs that were made longest ago go first."""
    sizes, limit = picture_sizes(db), size_limit(db)
    uses = Counter(name for (name,) in db.execute("SELECT picture FROM uses"))
    size, (runs,) = sum(sizes.values()), db.execute("SELECT count(*) FROM runs").fetchone()
    for (run,) in db.execute(_OLDEST_FIRST, {"node": None, "spared": NODES_SPARED}).fetchall():
        if size <= limit and runs <= MOST_RUNS:
            break
        for (name,) in db.execute(_UNSTARRED_PICTURES, (run,)).fetchall():
            uses[name] -= 1
            size -= 0 if uses[name] else sizes[name]
        runs -= _clear_run(db, run)


def picture_sizes(db: Connection) -> dict[str, int]:
    query = "SELECT picture, coalesce(max(CAST(bytes AS INTEGER)), 0) FROM uses GROUP BY picture"
    return dict(db.execute(query))


def size_limit(db: Connection) -> int:
    found = db.execute("SELECT value FROM settings WHERE name = 'limit'").fetchone()
    return found[0] if found and isinstance(found[0], int) else USUAL_LIMIT


def _clear_run(db: Connection, run: str) -> bool:
    """Whether the run itself went, which it does unless one of its takes is starred."""
    db.execute("DELETE FROM takes WHERE run = ? AND id NOT IN stars", (run,))
    query = "DELETE FROM runs WHERE id = ? AND NOT EXISTS (SELECT 1 FROM takes WHERE run = runs.id)"
    return db.execute(query, (run,)).rowcount > 0
