"""Asking a language model that sees the photograph what follows from a sentence."""

import base64
import io
import os
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from cachetools import LRUCache
from PIL import Image

from ..errors import CausalError, requires
from ..graph.sentence import Sentence
from ..planning.answers import REQUEST, SCHEMA, BadReply, PlannedScene, read_answer
from ..planning.catalogue import Scene
from ..planning.sentences.drafting import read_sentence
from .meanings import draft_from_library
from .pretrained import MODELS

KEY_VARIABLE = "CAUSAL_EDIT_PLANNER_KEY"
MAX_REPLY_TOKENS = 1500  # The longest answer needs about 900.
_PICTURE_SIDE = 768  # The most pixels that are sent along either side.
_TIMEOUT_SECONDS = 180  # A local server may first have to load its model.
_POLL_SECONDS = 0.2
_KEPT_REPLIES = 4096
_SECOND_TRY = "\n\nBe brief, and reply with the JSON object alone."
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_PROBLEM_BY_STATUS = {
    **dict.fromkeys((400, 422), "refused the request. Check that its model can see pictures"),
    **dict.fromkeys((401, 403), f"refused the key. Put the right one in {KEY_VARIABLE}"),
    404: "has no such model, or its address lacks the /v1 at the end",
}


class PlannerFailed(CausalError):
    """A planner gave no reply, and would give none if asked again. Completes "The planner ..."."""


class BasePlanner(ABC):
    """A language model that plans edits. It is asked once for each photograph and sentence."""

    def __init__(self) -> None:
        self.replies: LRUCache[tuple[str, str], str] = LRUCache(_KEPT_REPLIES)
        """The good ones, by the photograph's mark and the sentence."""

    @abstractmethod
    def write(self, request: str, picture: Image.Image) -> str:
        """Return the model's reply to a request about a picture, or raise `PlannerFailed`."""

    def plan(self, sentence: str, source: Any, mark: str) -> PlannedScene:
        """Draft a scene for a `Source`, which `mark` identifies. A bad reply gets one more try."""
        said, key = Sentence.typed(sentence, mark), (mark, str(read_sentence(sentence)))
        if key in self.replies:
            return read_answer(self.replies[key], said, source.size)
        picture = _small_picture(source)
        try:
            scene = read_answer(reply := self.write(REQUEST + said, picture), said, source.size)
        except BadReply:
            reply = self.write(REQUEST + said + _SECOND_TRY, picture)
            scene = read_answer(reply, said, source.size)
        self.replies[key] = reply
        return scene


class Planner(BasePlanner):
    """A model on an OpenAI-compatible server, such as Ollama, LM Studio or llama.cpp.

    `key` is by default that of the variable CAUSAL_EDIT_PLANNER_KEY. Neither it nor the address
    ever goes into a message, since messages are stored with results.
    """

    def __init__(
        self, url: str, model: str, key: str | None = None, timeout: float = _TIMEOUT_SECONDS
    ) -> None:
        super().__init__()
        try:
            parts = urlsplit(url := url.strip())
            is_usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            is_usable = False
        if not (is_usable and model.strip()):
            raise CausalError(
                "A planner needs the address of its server, such as http://localhost:11434/v1, "
                "and the name of a model there."
            )
        self.model, self.timeout = model.strip(), timeout
        self.poll: Callable[[], None] = lambda: None
        """Called while waiting for the server. Raising cancels the request."""
        self._url = url if parts.path.strip("/") else f"{url.rstrip('/')}/v1"
        self._key = (os.environ.get(KEY_VARIABLE, "") if key is None else key).strip()
        self._is_local = parts.hostname in _LOOPBACK

    def write(self, request: str, picture: Image.Image) -> str:
        """Ask the server, and wait for its whole reply for at most `timeout` seconds."""
        with requires("openai"):
            import openai
        # The picture must reach only this address, and the user's OpenAI account must not.
        http = openai.DefaultHttpxClient(follow_redirects=False, trust_env=not self._is_local)
        account: Any = dict.fromkeys(("OpenAI-Organization", "OpenAI-Project"), openai.Omit())
        settings: Any = {"max_retries": 0, "timeout": self.timeout, "default_headers": account}
        with openai.OpenAI(
            base_url=self._url, api_key=self._key or "none", http_client=http, **settings
        ) as client:
            try:
                return self._within_timeout(lambda: self._complete(client, request, picture))
            except (TimeoutError, openai.APITimeoutError):
                raise PlannerFailed(f"did not answer within {self.timeout:g} seconds") from None
            except openai.APIStatusError as error:
                usual = f"failed with the status {error.status_code}"
                raise PlannerFailed(_PROBLEM_BY_STATUS.get(error.status_code, usual)) from None
            except openai.OpenAIError:
                raise PlannerFailed("could not be reached. Check that its server runs") from None

    def _complete(self, client: Any, request: str, picture: Image.Image) -> str:
        import openai

        picture.save(file := io.BytesIO(), "JPEG", quality=90)
        url = f"data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}"
        parts = [
            {"type": "image_url", "image_url": {"url": url}},
            {"type": "text", "text": request},
        ]
        asked = {"model": self.model, "messages": [{"role": "user", "content": parts}]}
        form = {"type": "json_schema", "json_schema": {"name": "plan", "schema": SCHEMA}}
        create = client.chat.completions.create
        try:
            try:  # Thinking counts toward the limit, so it leaves room for some.
                done = create(**asked, response_format=form, max_tokens=4 * MAX_REPLY_TOKENS)
            except (openai.BadRequestError, openai.UnprocessableEntityError):
                done = create(**asked)  # Not every server takes a schema, or that limit.
            return str(done.choices[0].message.content or "")
        except (AttributeError, LookupError, TypeError, ValueError):  # It is no chat completion.
            return ""

    def _within_timeout(self, work: Callable[[], str]) -> str:
        """The client's own limit is on each read, which a reply that trickles in never reaches."""
        result, deadline = Future[str](), time.monotonic() + self.timeout

        def run() -> None:
            try:
                result.set_result(work())
            except Exception as error:
                result.set_exception(error)

        threading.Thread(target=run, daemon=True).start()
        while not wait([result], _POLL_SECONDS).done:
            self.poll()
            if time.monotonic() > deadline:
                raise TimeoutError
        return result.result()


def fallback_warning(failure: CausalError) -> str:
    """Return the warning that the library has planned in a planner's place."""
    return f"The library planned this edit, since the planner {failure}."


def say(
    sentence: str,
    library: Sequence[Path] = (),
    folders: Sequence[Path] = (MODELS,),
    *,
    photo: Any = None,
    planner: BasePlanner | None = None,
) -> Scene:
    """Draft the graph, the facts, the change and the scene for a sentence.

    A `planner` drafts them for one `photo`, and also gives `places`. With none, or if it fails, the
    library does. `library` has folders of your own causes, and `folders` may hold the text model.
    """
    if planner is None:
        return draft_from_library(sentence, library, folders)
    from ..pictures.inputs import as_sources

    if photo is None or len(sources := as_sources(photo)) != 1:
        raise CausalError("A planner looks at one photograph. Give it as photo=.")
    try:
        return planner.plan(sentence, sources[0], planner_mark(sources[0]))
    except (BadReply, PlannerFailed) as failure:
        return PlannedScene(
            **vars(draft_from_library(sentence, library, folders, [fallback_warning(failure)]))
        )


def planner_mark(source: Any) -> str:
    """Return the mark of a `Source`: a digest of its pixels."""
    from ..pictures.source import pixel_digest

    return pixel_digest(source.pixels)[:16]


def _small_picture(source: Any) -> Image.Image:
    """Return new sRGB pixels, which hold nothing of the file's metadata."""
    from ..pictures.fitting import judge_view
    from ..pictures.tensors import to_uint8

    picture = Image.fromarray(to_uint8(judge_view(source)))
    picture.thumbnail((_PICTURE_SIDE, _PICTURE_SIDE), Image.Resampling.LANCZOS)
    return picture
