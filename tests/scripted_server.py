"""An OpenAI-compatible server on loopback, whose replies a test writes.

    with ScriptedServer(lambda call: 0.9 if "red" in call.text else 0.1) as server:
        model = load_model(base_url=server.url)

The script gets each Call and returns P(yes), the reply's text, a Response, HANG or DROP.
The client's start-up probe is answered for it, and kept out of `server.calls`.
"""

import json
import math
import socket
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

HANG, DROP = object(), object()


@dataclass
class Response:
    body: object = ""
    """Text as it is; anything else as JSON."""
    status: int = 200
    headers: dict = field(default_factory=dict)


@dataclass
class Call:
    path: str
    headers: dict
    body: dict

    @property
    def content(self):
        return self.body["messages"][-1]["content"]

    @property
    def text(self):
        """The last text of the prompt: the question."""
        return [part["text"] for part in self.content if part["type"] == "text"][-1]

    @property
    def images(self):
        return [part["image_url"]["url"] for part in self.content if part["type"] == "image_url"]

    @property
    def is_probe(self):
        return "messages" in self.body and self.text.startswith("Is snow white?")


def completion(text, *positions, finish="stop", cached=0, **message):
    """A reply. Each position maps the tokens listed there to their probabilities."""
    listed = [
        [{"token": token, "logprob": math.log(p)} for token, p in top.items() if p] for top in positions
    ]
    choice = {
        "message": {"role": "assistant", "content": text, **message},
        "finish_reason": finish,
        "logprobs": {"content": [{"top_logprobs": top} for top in listed]} if listed else None,
    }
    usage = {"prompt_tokens": 100, "completion_tokens": 1, "prompt_tokens_details": {"cached_tokens": cached}}
    return Response({"choices": [choice], "usage": usage})


class ScriptedServer(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(
        self,
        script=lambda call: 0.95,
        *,
        probe=lambda call: 0.99,
        logprobs=True,
        models=("scripted",),
        owner="scripted",
        latency=0.0,
    ):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.script, self.probe, self.logprobs, self.latency = script, probe, logprobs, latency
        self.pages = {"/v1/models": {"data": [{"id": name, "owned_by": owner} for name in models]}}
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.calls, self.probes, self.headers_seen = [], [], []
        self.in_flight = self.most_in_flight = 0
        self.lock, self.stopped, self.connections = threading.Lock(), threading.Event(), []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.stop()

    def stop(self):
        """Die, as a killed process does: open connections go too."""
        self.stopped.set()
        self.shutdown()
        self.server_close()
        for connection in self.connections:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def respond(self, call):
        with self.lock:
            (self.probes if call.is_probe else self.calls).append(call)
            self.in_flight += 1
            self.most_in_flight = max(self.most_in_flight, self.in_flight)
        try:
            self.stopped.wait(self.latency)
            reply = self.probe(call) if call.is_probe else self.script(call)
        finally:
            with self.lock:
                self.in_flight -= 1
        if isinstance(reply, float):
            positions = (
                [{"Yes": reply, "No": 1 - reply}] if self.logprobs and call.body.get("logprobs") else []
            )
            return completion("Yes" if reply > 0.5 else "No", *positions)
        return completion(reply) if isinstance(reply, str) else reply


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        self.server.connections.append(self.connection)
        with suppress(ConnectionError):
            super().handle()

    def do_GET(self):
        self._note_headers()
        page = self.server.pages.get(self.path, Response("no such page", 404))
        self._send(page if isinstance(page, Response) else Response(page))

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        reply = self.server.respond(Call(self.path, self._note_headers(), body))
        if reply is HANG:
            self.server.stopped.wait()
        if reply is HANG or reply is DROP:
            self.close_connection = True
        else:
            self._send(reply)

    def _note_headers(self):
        headers = {name.lower(): value for name, value in self.headers.items()}
        self.server.headers_seen.append(headers)
        return headers

    def _send(self, response):
        body = (response.body if isinstance(response.body, str) else json.dumps(response.body)).encode()
        self.send_response(response.status)
        headers = {"Content-Type": "application/json", "Content-Length": len(body), **response.headers}
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass
