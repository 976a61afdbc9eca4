"""A mock, on loopback, of the service that the host's Gemini nodes call.

It answers every connection, since after a failed one those nodes would try a public site.
"""

import base64
import io
import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from PIL import Image


class PaidService(ThreadingHTTPServer):
    """`edit` gets the instruction and the pictures, and returns a picture or None to refuse."""

    def __init__(self, edit):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.edit, self.calls, self.files = edit, [], {}


class _Handler(BaseHTTPRequestHandler):
    def do_PUT(self):
        self.server.files[self.server.url + self.path] = Image.open(io.BytesIO(self._body()))
        self._answer({})

    def do_POST(self):
        sent, service = json.loads(self._body()), self.server
        if self.path == "/customers/storage":
            address = f"{service.url}/{sent['file_name']}"
            return self._answer({"upload_url": address, "download_url": address})
        text, *files = sent["contents"][0]["parts"]
        service.calls.append(
            (text["text"], [service.files[f["fileData"]["fileUri"]] for f in files])
        )
        if (picture := service.edit(*service.calls[-1])) is None:
            return self._answer({"error": {"message": "The mock refuses."}}, 400)
        picture.save(file := io.BytesIO(), "PNG")
        data = {"mimeType": "image/png", "data": base64.b64encode(file.getvalue()).decode()}
        content = {"role": "model", "parts": [{"inlineData": data}]}
        return self._answer({"candidates": [{"content": content}]})

    def _body(self):
        return self.rfile.read(int(self.headers["Content-Length"]))

    def _answer(self, value, status=200):
        with suppress(ConnectionError):  # A call that was cancelled
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(value).encode())

    def log_message(self, *_):
        pass


@contextmanager
def paid_service(edit):
    with PaidService(edit) as service:
        threading.Thread(target=service.serve_forever, daemon=True).start()
        yield service
        service.shutdown()
