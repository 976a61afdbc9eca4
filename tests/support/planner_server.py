"""OpenAI-compatible servers on loopback: one with scripted replies, and one with a real model."""

import base64
import io
import json
import socket
import subprocess
import sys
import threading
import time
import urllib.request
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from PIL import Image

from causal.models.downloads import downloaded

SENTENCE = "take away the cup"
ANSWER = {
    "caption": "a saucer on a wooden table",
    "changes": [{"name": "cup", "before": "a red cup", "after": "", "box": [250, 0, 750, 750]}],
    "consequences": [
        {
            "name": "cup's shadow",
            "cause": "cup",
            "before": "a shadow on the saucer",
            "after": "",
            "instruction": "Remove the cup's shadow from the saucer",
            "chance": 100,
            "box": [250, 500, 750, 1000],
        },
        {
            "name": "ring",
            "cause": "cup",
            "before": "",
            "after": "a coffee ring",
            "instruction": "Leave a coffee ring on the saucer",
            "chance": 75,
            "box": None,
        },
    ],
    "keep": ["the spoon"],
}
GOOD = json.dumps(ANSWER)
SLOW = object()
"""A reply that trickles in for ever."""


class ScriptedServer(ThreadingHTTPServer):
    """Gives its `replies` in turn, and the last from then on. A number is an HTTP status."""

    daemon_threads = True

    def __init__(self, replies):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.replies, self.asked, self.headers = list(replies), [], []
        self.url = f"http://127.0.0.1:{self.server_port}/v1"

    def picture(self, at=0):
        url = self.asked[at]["messages"][0]["content"][0]["image_url"]["url"]
        return Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2])))


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        server.asked.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        server.headers.append(self.headers)
        reply = server.replies.pop(0) if server.replies[1:] else server.replies[0]
        self.send_response(reply if isinstance(reply, int) else 200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Location", f"{server.url}/elsewhere")
        self.end_headers()
        with suppress(OSError):
            while reply is SLOW:
                self.wfile.write(b" ")
                time.sleep(0.05)
            body = {"choices": [{"message": {"role": "assistant", "content": reply}}]}
            if isinstance(reply, int):
                body = {"error": {"message": f"{self.headers['Authorization']} at {server.url}"}}
            self.wfile.write(reply if isinstance(reply, bytes) else json.dumps(body).encode())

    def log_message(self, *_):
        pass


@contextmanager
def scripted_server(*replies):
    with ScriptedServer(replies) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


@contextmanager
def real_server(folder):
    """transformers' own server with SmolVLM-500M, which sees one tile. Yields address and model."""
    for file in downloaded("HuggingFaceTB/SmolVLM-500M-Instruct").iterdir():
        if file.name == "preprocessor_config.json":
            settings = json.loads(file.read_bytes()) | {"do_image_splitting": False}
            (folder / file.name).write_text(json.dumps(settings))
        else:
            (folder / file.name).symlink_to(file)
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", "transformers.cli.transformers", "serve", str(folder)]
    command += ["--host", "127.0.0.1", "--port", str(port), "--device", "cpu"]
    with (
        (folder / "log").open("w") as log,
        subprocess.Popen(command, stdout=log, stderr=log) as process,
    ):
        try:
            while not _is_up(f"http://127.0.0.1:{port}/health"):
                assert process.poll() is None, (folder / "log").read_text()
                time.sleep(0.2)
            yield f"http://127.0.0.1:{port}/v1", str(folder)
        finally:
            process.kill()


def _is_up(url):
    with suppress(OSError), urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url):
        return True
    return False
