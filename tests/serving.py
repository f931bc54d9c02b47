"""A live reward server on loopback, and a cheap judge whose scores tell pictures apart."""

import base64
import io
import threading
import time
import zlib
from contextlib import contextmanager

import numpy as np
import urllib3
from pictures import BLUE, square
from scripted import ScriptedModel

from sightcheck import Judge, Sample
from sightcheck.serve.app import create_server, listen
from sightcheck.serve.settings import ServerSettings

INSTRUCTION = "Make the square red."
SOURCE = square(BLUE, size=64)


def by_content(prefix, question):
    """A script whose answer moves with every pixel, frame time and word that it is shown."""
    shown = [part if isinstance(part, str) else part.digest for part in prefix]
    return 0.3 + 0.65 * zlib.crc32(repr((shown, question)).encode()) / 2**32


class HeldModel(ScriptedModel):
    """Answers only while `free` is set, and notes how many asks each batch had."""

    def __init__(self):
        super().__init__(by_content)
        self.free, self.busy, self.batches = threading.Event(), threading.Event(), []

    def ask(self, asks):
        self.batches.append(len(asks))
        self.busy.set()
        assert self.free.wait(60)
        return super().ask(asks)


def cheap_judge(model=None):
    return Judge.load(model=model or ScriptedModel(by_content), setting="single")


def edit(number):
    return square((200 + number % 50, 20 + number // 50, 30), size=64)


def edits(count, start=0):
    return [Sample(INSTRUCTION, edit(n), [SOURCE]) for n in range(start, start + count)]


def frames(number, count=5):
    """A clip as THWC bytes."""
    return np.stack([square((200, 20 * number, 30), x=20 + 9 * n, size=64) for n in range(count)])


def png(picture):
    picture.save(buffer := io.BytesIO(), "PNG")
    return buffer.getvalue()


def bare(picture):
    return base64.b64encode(png(picture)).decode()


def data_uri(picture):
    return f"data:image/png;base64,{bare(picture)}"


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


class Live:
    def __init__(self, server, port):
        self.server, self.port, self.url = server, port, f"http://127.0.0.1:{port}"

    def get(self, path, **options):
        return urllib3.request("GET", self.url + path, retries=False, **options)

    def post(self, path, json=None, timeout=60, **options):
        return urllib3.request("POST", self.url + path, json=json, retries=False, timeout=timeout, **options)

    def waiting(self):
        return self.get("/health").json()["waiting"]


@contextmanager
def serving(*judges, **settings):
    settings = ServerSettings(**{"port": 0} | settings)
    server = create_server(judges or [cheap_judge()], settings)
    with listen(settings) as listener:
        live = Live(server, listener.getsockname()[1])
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            until(lambda: server.started)
            yield live
        finally:
            server.should_exit = True
            thread.join(60)
    assert not thread.is_alive()
