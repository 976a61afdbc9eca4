"""A real ComfyUI server on loopback, and a client for it."""

import json
import os
import socket
import subprocess
import time
import urllib.error
import urllib.request
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .environment import CACHED, PYTHON

CLIENT = "causal-edit"
START_SECONDS, RUN_SECONDS = 300, 1800
_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class WorkflowError(RuntimeError):
    """The server refused a workflow, or one of its nodes failed."""


@dataclass(frozen=True)
class Server:
    url: str
    base: Path
    process: "subprocess.Popen[bytes]"

    @property
    def log(self) -> str:
        return (self.base / "server.log").read_text(encoding="utf-8", errors="replace")

    def request(self, path: str, body: Any = None) -> Any:
        """GET, or POST if there is a body."""
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(
            self.url + path, data, {"Content-Type": "application/json"}
        )
        with _DIRECT.open(request, timeout=120) as response:
            return json.loads(response.read() or "null")

    def queue(self, prompt: dict[str, Any], workflow: Any = None) -> str:
        """`workflow`, in the editor's format, goes into saved pictures."""
        extra = {} if workflow is None else {"extra_pnginfo": {"workflow": workflow}}
        try:
            # Without a client id, the history leaves out what cached nodes showed.
            body = {"prompt": prompt, "extra_data": extra, "client_id": CLIENT}
            queued = self.request("/prompt", body)
        except urllib.error.HTTPError as error:
            raise WorkflowError(error.read().decode()) from None
        if queued["node_errors"]:
            raise WorkflowError(json.dumps(queued["node_errors"]))
        return queued["prompt_id"]

    def wait(self, prompt_id: str) -> dict[str, Any]:
        """The run's entry in the server's history."""
        for _ in self.polling(RUN_SECONDS):
            if entry := self.request(f"/history/{prompt_id}").get(prompt_id):
                break
        for event, details in entry["status"]["messages"]:
            if event in ("execution_error", "execution_interrupted"):
                reason = details.get("exception_message", "cancelled").strip()
                raise WorkflowError(f"{details['node_type']}: {reason}")
        return entry

    def run(self, prompt: dict[str, Any], workflow: Any = None) -> dict[str, Any]:
        """What each node showed, by node id."""
        return self.wait(self.queue(prompt, workflow))["outputs"]

    def polling(self, seconds: float) -> Iterator[None]:
        deadline = time.monotonic() + seconds
        while self.process.poll() is None and time.monotonic() < deadline:
            yield
            time.sleep(0.1)
        raise WorkflowError(f"ComfyUI stopped or did not answer. Its log ends:\n{self.log[-3000:]}")


@contextmanager
def serve(
    host: Path, base: Path, options: Sequence[str] = (), cpu: bool = True
) -> Iterator[Server]:
    """Run ComfyUI. All that it writes goes under `base`, which holds custom_nodes."""
    (base / "user").mkdir(parents=True, exist_ok=True)
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = [
        *(str(PYTHON), str(host / "main.py")),
        *(["--cpu", "--use-pytorch-cross-attention"] if cpu else []),
        *("--listen", "127.0.0.1", "--port", str(port)),
        *("--disable-api-nodes", "--disable-auto-launch", "--preview-method", "latent2rgb"),
        *("--base-directory", str(base)),
        *("--database-url", f"sqlite:///{(base / 'user' / 'db.sqlite').as_posix()}"),
        *options,
    ]
    env = os.environ | CACHED | {"PYTHONUTF8": "1"}
    with (base / "server.log").open("wb") as log:
        process = subprocess.Popen(command, cwd=base, env=env, stdout=log, stderr=log)
    server = Server(f"http://127.0.0.1:{port}", base, process)
    try:
        for _ in server.polling(START_SECONDS):
            try:
                server.request("/system_stats")
                break
            except OSError:
                continue
        yield server
    finally:
        process.kill()
        process.wait()
