"""Downloading pinned models from the Hugging Face hub. One that is cached costs no request.

The hub's client has requests with no time limit, and a thread cannot be stopped. So the client
runs in a child process, which is ended if it is cancelled or if its files stop growing.
"""

import math
import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from tqdm import tqdm


class Release(NamedTuple):
    """The revision and the files of a model on the hub."""

    revision: str
    files: tuple[str, ...]  # names or patterns; a cached copy is whole if each matches a file
    megabytes: int = 0  # roughly, for progress bars; 0 if it is not known


WEIGHTS = "model.safetensors"
TEXT_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
SDXL = "stabilityai/stable-diffusion-xl-base-1.0"  # only for what single-file checkpoints lack

_NETWORK = ("config.json", WEIGHTS)
_TEXT = (*_NETWORK, "tokenizer_config.json", "special_tokens_map.json")
_MINILM = (*_TEXT, "tokenizer.json")
_OWLVIT = (*_TEXT, "preprocessor_config.json", "merges.txt", "vocab.json")
_SIGLIP = (*_TEXT, "preprocessor_config.json", "tokenizer.json")
_SMOLVLM = (*_SIGLIP, "processor_config.json", "chat_template.json")
_VAE = ("diffusion_pytorch_model.safetensors",)
_SDXL = (
    *("model_index.json", "scheduler/scheduler_config.json", "tokenizer/*", "tokenizer_2/*"),
    *(f"{part}/config.json" for part in ("text_encoder", "text_encoder_2", "unet", "vae")),
)
RELEASES = {
    "HuggingFaceTB/SmolVLM-500M-Instruct": Release(
        "753c1752602b5e739af7a7fa6947a635051897a3", _SMOLVLM, 1019
    ),
    "HuggingFaceTB/SmolVLM-256M-Instruct": Release(
        "d039ab0d4b9311b617e8ffec1d06c8464364aeb3", _SMOLVLM, 517
    ),
    "HuggingFaceTB/SmolVLM-Instruct": Release(
        "81cd9a775a4d644f2faf4e7becff4559b46b14c7", _SMOLVLM, 4500
    ),
    "google/siglip2-base-patch16-224": Release(
        "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2", _SIGLIP, 1535
    ),
    "google/siglip2-base-patch16-384": Release(
        "f775b65a79762255128c981547af89addcfe0f88", _SIGLIP, 1536
    ),
    "google/siglip2-so400m-patch14-384": Release(
        "e8e487298228002f3d8a82e0cd5c8ea9c567f57f", _SIGLIP, 4580
    ),
    "google/owlvit-base-patch32": Release("cbc355fb364588351c5d51c7f74465e8e7ec6f72", _OWLVIT, 615),
    TEXT_MODEL: Release("1110a243fdf4706b3f48f1d95db1a4f5529b4d41", _MINILM, 91),
    "facebook/dinov2-small": Release("ed25f3a31f01632728cabb09d1542f84ab7b0056", _NETWORK, 88),
    "stabilityai/sdxl-vae": Release("6f5909a7e596173e25d4e97b07fd19cdf9611c76", _VAE, 335),
    "timm/vgg16.tv_in1k": Release("b8d8aa2dd860af9233c8c67385a8097fd6c35d3f", (WEIGHTS,), 553),
    SDXL: Release("462165984030d82259a11f4367a4eed129e94a7b", _SDXL, 3),
}
_UNPINNED = Release("main", ("*config.json", "*.safetensors"))  # for a model that the user names

_POLL_SECONDS = 0.25
_GRACE_SECONDS = 20  # without data, on top of HF_HUB_DOWNLOAD_TIMEOUT, which is usually 10
_RETRY_SECONDS = 20  # for so long after a failure, a model is not asked for again
_CLIENT = """
import sys
from huggingface_hub import constants, snapshot_download
constants.DOWNLOAD_CHUNK_SIZE = 2**16  # With the usual 10 MB, a slow line would look dead.
name, revision, cache, *files = sys.argv[1:]
try:
    snapshot_download(name, revision=revision, cache_dir=cache, allow_patterns=files)
except Exception as error:
    print(type(error.__cause__ or error).__name__)
"""

WATCHERS: list[Callable[["Download"], None]] = []  # polled by a waiting thread; raising cancels
_downloads: dict[Path, "Download"] = {}
_starting = threading.Lock()


class DownloadFailed(Exception):
    """A download did not finish. The message is the cause, in a few words."""


class Download:
    """A download in the background. It starts at once, and sets the event `over` when it ends."""

    def __init__(self, name: str, release: Release) -> None:
        self.name, self.release, self.over = name, release, threading.Event()
        self.megabytes, self.failure, self.ended_at = 0, "", math.inf
        self._folder = _cache_folder(name)
        threading.Thread(target=self._run, daemon=True).start()

    def __str__(self) -> str:
        total = f" of {self.release.megabytes}" if self.release.megabytes else ""
        return f"Downloading {self.name}: {self.megabytes}{total} MB"

    def cancel(self) -> None:
        """Stop the download, and wait until it has."""
        self.failure = "the download was cancelled"
        self.over.wait()

    def _run(self) -> None:
        try:
            self._fetch()
        except OSError as error:
            self.failure = error.strerror or type(error).__name__
        finally:
            self.ended_at = time.monotonic()
            self.over.set()

    def _fetch(self) -> None:
        from huggingface_hub import constants

        if constants.HF_HUB_OFFLINE:
            raise OSError(0, "HF_HUB_OFFLINE is set")
        cache, (revision, files, _) = self._folder.parent, self.release
        cache.mkdir(parents=True, exist_ok=True)
        python = [sys.executable, *["-s"] * sys.flags.no_user_site, "-c", _CLIENT]
        # Xet's transfers do not show as a file that grows.
        env = os.environ | {"HF_ENDPOINT": constants.ENDPOINT, "HF_HUB_DISABLE_XET": "1"}
        with subprocess.Popen(
            [*python, self.name, revision, cache, *files],
            cwd=cache,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        ) as client:
            self._watch(client, _GRACE_SECONDS + constants.HF_HUB_DOWNLOAD_TIMEOUT)
            client.kill()
            error = client.communicate()[0].decode(errors="replace").strip()
        if self.failure:
            for part in self._folder.glob("blobs/*.incomplete"):
                part.unlink(missing_ok=True)
        self.failure = self.failure or error

    def _watch(self, client: "subprocess.Popen[bytes]", timeout: float) -> None:
        size, grown_at = 0, time.monotonic()
        while client.poll() is None and not self.failure:
            time.sleep(_POLL_SECONDS)
            with suppress(OSError):  # A finished file is renamed.
                if (now := sum(each.lstat().st_size for each in self._folder.rglob("*"))) != size:
                    size, grown_at, self.megabytes = now, time.monotonic(), now // 10**6
            if time.monotonic() - grown_at > timeout:
                self.failure = f"nothing arrived for {timeout} seconds"


def downloaded(name: str, release: Release | None = None) -> Path:
    """The folder of a model's files, which are downloaded first if they are not cached."""
    if folder := cached(name, release):
        return folder
    download = start_download(name, release)
    total = download.release.megabytes or None
    try:
        with tqdm(desc=f"Downloading {name}", total=total, unit="MB", delay=1) as bar:
            while not download.over.wait(_POLL_SECONDS):
                bar.update(download.megabytes - bar.n)
                for watcher in WATCHERS:
                    watcher(download)
    except BaseException:  # Cancel or Ctrl+C. The next run may try again at once.
        download.cancel()
        _downloads.pop(_cache_folder(name), None)
        raise
    if folder := cached(name, release):
        return folder
    raise DownloadFailed(download.failure or "some of its files did not arrive")


def cached(name: str, release: Release | None = None) -> Path | None:
    """The folder of a whole cached copy: of the pinned revision, or of what was once main."""
    revision, files, _ = release or RELEASES.get(name, _UNPINNED)
    folder, revisions = _cache_folder(name), [revision]
    with suppress(OSError):
        revisions.append((folder / "refs" / "main").read_text("ascii").strip())
    copies = (folder / "snapshots" / each for each in revisions)
    return next((copy for copy in copies if all(any(copy.glob(file)) for file in files)), None)


def start_download(name: str, release: Release | None = None) -> Download:
    """Start downloading a model, or return its download that is under way or has just ended."""
    with _starting:
        last = _downloads.get(folder := _cache_folder(name))
        if last is None or time.monotonic() - last.ended_at > _RETRY_SECONDS:
            last = _downloads[folder] = Download(name, release or RELEASES.get(name, _UNPINNED))
        return last


def cancel_download(name: str) -> None:
    """Cancel a model's download, if there is one."""
    if download := _downloads.get(_cache_folder(name)):
        download.cancel()


def _cache_folder(name: str) -> Path:
    from huggingface_hub import constants

    return Path(constants.HF_HUB_CACHE, "--".join(["models", *name.split("/")])).absolute()
