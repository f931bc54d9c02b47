import base64
import os
import socket
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from clips import noise, number, numbered, tone, write_clip

from sightcheck.errors import MediaError
from sightcheck.media import content_digest, encode_picture, load, sample_digest
from sightcheck.types import Rubric, Sample


@pytest.mark.parametrize("is_clip", [False, True])
def test_every_form_of_a_file_is_the_same_and_its_name_says_nothing(tmp_path, is_clip):
    data = write_clip(tmp_path / "a.mp4", noise(5)).read_bytes() if is_clip else encode_picture(noise(1)[0])
    path = tmp_path / ("concat:100%d ü.png" if is_clip else "picture.mp4")
    path.write_bytes(data)
    forms = [
        path,
        str(path),
        data,
        bytearray(data),
        f"data:image/gif;base64,{base64.encodebytes(data).decode()}",
        {"bytes": data, "path": "gone.png"},
        {"bytes": None, "path": str(path)},
    ]
    media = [load(form) for form in forms]
    assert {(m.is_clip, m.digest) for m in media} == {(is_clip, media[0].digest)}
    assert {content_digest(form) for form in forms} == {media[0].footage.digest}


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ("gone.png", "gone.png does not exist"),
        (".", "is not a file"),
        ("a\0.png", "cannot be read"),
        ("x" * 5000, r"^x{60}\.\.\. cannot be read"),
        ("", "is missing"),
        (b"", "is empty"),
        (b"<html>Not found</html>", "not a picture or clip"),
        (b"\0\0\0\x18ftypheic\0\0\0\0mif1heic", "HEIC"),
        ({"bytes": b"junk", "path": "named.png"}, "named.png is damaged"),
        ("data:image/png,abc", "base64"),
        ("data:image/png;base64,!!", "bad base64"),
        (7, "is a int; expected a path"),
    ],
    ids=range(12),
)
def test_bad_input_is_named_with_its_cause(value, message):
    with pytest.raises(MediaError, match=message):
        load(value)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_refused_without_waiting(tmp_path):
    os.mkfifo(tmp_path / "a.mp4")
    with pytest.raises(MediaError, match="not a file"):
        load(tmp_path / "a.mp4")


def test_nothing_outside_the_file_is_read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    other = write_clip(tmp_path / "other.ts", numbered(10))
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        url = f"http://127.0.0.1:{server.getsockname()[1]}/other.ts"
        for value in (url, other.as_uri(), {"bytes": None, "path": url}):
            with pytest.raises(MediaError, match="URLs are never fetched"):
                load(value)
        for target in (other.name, url):
            (tmp_path / "a.ffconcat").write_text(f"ffconcat version 1.0\nfile '{target}'\n")
            (tmp_path / "a.m3u8").write_text(
                f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{target}\n#EXT-X-ENDLIST\n"
            )
            for name in ("a.ffconcat", "a.m3u8"):
                with pytest.raises(MediaError, match="not a picture or clip"):
                    load(name)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_a_file_that_changes_is_an_error_not_a_mixture(tmp_path):
    path = write_clip(tmp_path / "a.mp4", numbered(4), sound=tone(0.4, 333))
    footage = load(path).footage
    path.write_bytes(path.read_bytes())
    assert len(list(footage.scan())) == 4

    write_clip(path, numbered(4)[::-1])
    for read in (lambda: next(footage.scan()), footage.sound):
        with pytest.raises(MediaError, match=r"a\.mp4 changed on disk"):
            read()
    assert number(load(path).frames[0]) == 3


def test_a_file_that_changes_during_a_scan_is_an_error(tmp_path):
    path = write_clip(tmp_path / "a.mp4", numbered(4))
    frames = load(path).footage.scan()
    next(frames)
    write_clip(path, noise(4))
    with pytest.raises(MediaError, match="changed on disk"):
        list(frames)


def test_a_sample_digest_follows_content_and_roles(tmp_path):
    a, b = b"not even", b"decoded"
    (tmp_path / "a").write_bytes(a)
    sample = Sample("Do it.", a, [b])
    assert sample_digest(replace(sample, candidate=tmp_path / "a")) == sample_digest(sample)
    changes = [
        {},
        {"instruction": "Undo it."},
        {"candidate": b, "sources": [a]},
        {"sources": [], "references": [b]},
        {"sources": [], "mask": b},
        {"task": "image-edit"},
        {"rubrics": [Rubric(question="Is it red?")]},
        {"candidate": np.zeros((8, 9), np.uint8)},
        {"candidate": np.zeros((9, 8), np.uint8)},
    ]
    assert len({sample_digest(replace(sample, **change)) for change in changes}) == len(changes)


def test_importing_media_leaves_torch_alone():
    code = "import sys, sightcheck.media; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
