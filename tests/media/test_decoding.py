import pickle
import struct
import tracemalloc
import zlib
from pathlib import Path

import av
import numpy as np
import pytest
from clips import number, numbered, tone, write_clip

from sightcheck.errors import MediaError, SampleError
from sightcheck.media import Pixels, Sampling, decode, encode_picture, load
from sightcheck.media.recent import Recent, recent
from sightcheck.media.video import Painter, VideoFile
from sightcheck.types import Sample

PICTURE = numbered(1)[0]


def clip(count, fps=10):
    return Pixels(numbered(count, 8, 8), fps=fps)


def edit(source, candidate, **sampling):
    return decode(Sample("Edit it.", candidate, [source]), Sampling(**sampling))


@pytest.mark.parametrize(
    ("sources", "candidate", "task"),
    [
        ([], PICTURE, "text-to-image"),
        ([], clip(1), "text-to-video"),
        ([PICTURE, PICTURE], PICTURE, "image-edit"),
        ([PICTURE], clip(5), "image-to-video"),
        ([clip(5), PICTURE], clip(5), "video-edit"),
    ],
)
def test_the_task_is_told_from_the_media(sources, candidate, task):
    scene = decode(Sample("Do it.", candidate, sources, references=[clip(3)], mask=PICTURE, task=task))
    assert (scene.task, len(scene.sources), len(scene.references[0].frames)) == (task, len(sources), 3)
    assert not scene.mask.is_clip


@pytest.mark.parametrize(
    ("sample", "message"),
    [
        (Sample("Do it.", PICTURE, task="video-edit"), "given as 'video-edit'.*'text-to-image'"),
        (Sample("Do it.", PICTURE, [clip(5)]), "the candidate is a picture, but source 1 is a clip"),
        (Sample("Do it.", clip(5), [PICTURE, clip(5)]), "put source 2 before"),
        (Sample("Do it.", PICTURE, mask=clip(5)), "mask of a picture"),
        (Sample(" \n", PICTURE), "instruction is empty"),
        (Sample(None, PICTURE), "must be text"),
        (Sample("Do it.", None), "the candidate is missing"),
        (Sample("Do it.", PICTURE, "a.png"), "must be a list"),
        (Sample("x" * 20_001, "never opened"), "limit is 20,000"),
        (Sample("Do it.", PICTURE, ["never opened"] * 33), "33 sources"),
    ],
)
def test_a_sample_that_makes_no_sense_is_an_error(sample, message):
    with pytest.raises(SampleError, match=message):
        decode(sample)


@pytest.mark.parametrize(("count", "kept"), [(5, 4), (30, 6), (300, 8)])
def test_frames_are_spread_over_the_whole_clip(count, kept):
    middles = (np.arange(kept) + 0.5) * count / 10 / kept
    assert load(clip(count)).times == pytest.approx(middles - 0.05, abs=0.051)


@pytest.mark.parametrize("count", [1, 3, 10])
def test_a_short_clip_gives_every_frame_once(tmp_path, count):
    media = load(write_clip(tmp_path / "a.mp4", numbered(count)), Sampling(fps=100, max_frames=20))
    assert media.is_clip
    assert [number(frame) for frame in media.frames] == list(range(count))


def test_the_frame_rate_does_not_move_the_times(tmp_path):
    for fps in (8, 24):
        for value in (clip(2 * fps, fps), write_clip(tmp_path / f"{fps}.mp4", numbered(2 * fps), fps)):
            assert load(value).times == (0.25, 0.75, 1.25, 1.75)


@pytest.mark.parametrize("candidate", [clip(40, 8), clip(120, 24), clip(121, 24), clip(119, 24)])
def test_equal_lengths_are_sampled_at_the_times_of_the_source_alone(candidate):
    scene = edit(clip(40, 8), candidate)
    assert scene.candidate.times == scene.source.times == load(clip(40, 8)).times


def test_unequal_lengths_are_sampled_in_proportion():
    scene = edit(clip(200, 100), clip(400, 100))
    assert len(scene.source.frames) == 8
    assert scene.candidate.times == pytest.approx([2 * time for time in scene.source.times], abs=0.02)


def test_frames_repeat_only_to_keep_pairs_aligned():
    scene = edit(clip(2, 2), clip(4, 4))
    assert [number(frame) for frame in scene.candidate.frames] == [0, 1, 2, 3]
    assert [number(frame) for frame in scene.source.frames] == [0, 0, 1, 1]


def test_a_moving_mask_follows_the_candidate():
    scene = decode(Sample("Edit it.", clip(30), [clip(30)], mask=clip(30)))
    assert scene.mask.times == scene.candidate.times


def test_rivals_decode_their_source_once_and_convert_only_what_is_sampled(tmp_path, monkeypatch):
    source = write_clip(tmp_path / "a.mp4", numbered(20))
    recent.clear()
    painted, paint = [], Painter.paint
    monkeypatch.setattr(Painter, "paint", lambda self, frame: painted.append(1) or paint(self, frame))
    edit(source, clip(20)).source.frames[0][:] = 0
    copy = source.rename(tmp_path / "b.mp4")
    second = edit(copy, clip(40, 20)).source
    assert len(painted) == 4
    assert number(second.frames[0]) == 2
    assert len(list(second.footage.scan())) == 20


def test_what_is_remembered_is_bounded():
    cache, computed = Recent(max_bytes=10), []
    for key in ["aaaa", "bbbb", "aaaa", "cccc", "x" * 11, "aaaa", "bbbb"]:
        cache.remember(key, lambda key=key: computed.append(key[0]) or key, len)
    assert computed == ["a", "b", "c", "x", "b"]


def test_a_scene_survives_pickling_and_a_change_of_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = write_clip(Path("a.mp4"), numbered(10), sound=tone(1))
    scene = decode(Sample("Do it.", clip(10), [path, path.read_bytes(), encode_picture(PICTURE)]))
    monkeypatch.chdir(tmp_path.parent)
    copy = pickle.loads(pickle.dumps(scene))
    assert [len(list(m.footage.scan())) for m in (copy.candidate, *copy.sources)] == [10, 10, 10, 1]
    assert copy.source.digest == scene.source.digest
    assert copy.source.footage.sound().std() > 0.3


def test_a_ten_minute_clip_takes_the_memory_of_its_sampled_frames(tmp_path):
    path = write_clip(tmp_path / "a.mp4", numbered(1) * 6000, options={"preset": "ultrafast"})
    tracemalloc.start()
    media = load(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (media.duration, len(media.frames)) == (600, 8)
    assert peak < 6000 * PICTURE.nbytes / 10
    assert len(pickle.dumps(media)) < 300_000


@pytest.mark.skipif(not Path("/dev/fd").is_dir(), reason="needs a list of open files")
def test_no_file_is_left_open(tmp_path):
    path = write_clip(tmp_path / "a.mkv", numbered(10), sound=tone(1))
    (tmp_path / "cut.mkv").write_bytes(path.read_bytes()[:-500])
    before, kept = len(list(Path("/dev/fd").iterdir())), []
    for _ in range(20):
        recent.clear()
        kept.append(footage := load(path).footage)
        next(footage.scan())
        footage.sound()
        with pytest.raises(MediaError) as caught:
            load(tmp_path / "cut.mkv")
        kept.append(caught)
    assert len(list(Path("/dev/fd").iterdir())) <= before


def test_8k_works(tmp_path):
    frame = av.VideoFrame.from_ndarray(np.full((6480, 7680), 128, np.uint8), "yuv420p")
    path = write_clip(tmp_path / "a.mp4", [frame], options={"preset": "ultrafast"})
    assert load(path).frames[0].shape == (576, 1024, 3)


@pytest.mark.filterwarnings("ignore:Image size")
@pytest.mark.parametrize("side", [9000, 60_000])
def test_too_many_pixels_are_refused_from_the_header(side):
    data = bytearray(encode_picture(PICTURE))
    struct.pack_into(">II", data, 16, side, side)
    struct.pack_into(">I", data, 29, zlib.crc32(data[12:29]))
    header = f"YUV4MPEG2 W{min(side, 12_000)} H9000 F10:1 C420\nFRAME\n".encode()
    for value in (bytes(data), header, np.broadcast_to(np.uint8(0), (side, side, 3))):
        with pytest.raises(MediaError, match="limit is 80,000,000 pixels"):
            load(value)


@pytest.mark.parametrize("suffix", ["mp4", "mkv"])
def test_too_long_a_clip_is_refused_before_decoding(tmp_path, monkeypatch, suffix):
    path = write_clip(tmp_path / f"a.{suffix}", numbered(5), times=[0, 1000, 2000, 3000, 4000])
    monkeypatch.delattr(VideoFile, "_decode")
    for value in (path, clip(5, fps=0.001)):
        with pytest.raises(MediaError, match="limit is 3,600 s"):
            load(value)


def test_sampling_may_be_boundless_but_what_is_kept_is_not(monkeypatch):
    clip, boundless = (
        Pixels(np.zeros((9, 32, 40, 3), np.uint8), fps=3),
        Sampling(fps=1e308, max_frames=10**12),
    )
    assert len(load(clip, boundless).frames) == 9
    recent.clear()
    monkeypatch.setattr("sightcheck.media.limits.MAX_KEPT_PIXELS", 9 * 32 * 40 - 1)
    with pytest.raises(MediaError, match=r"9 frames of .* at 40x32 .* lower --max-frames"):
        load(clip, boundless)
