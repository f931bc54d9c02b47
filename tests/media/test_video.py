import struct
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import av
import numpy as np
import pytest
from clips import moving_square, noise, number, numbered, tone, write_clip

from sightcheck.errors import MediaError
from sightcheck.media import Sampling, load

EVERY_FRAME = Sampling(fps=1000, max_frames=1000)


def flat_yuv(y, u, v, pix_fmt="yuv420p", **tags):
    """Arguments for a lossless clip of one colour, with these colour tags."""
    frame = av.VideoFrame(64, 48, pix_fmt)
    for plane, value in zip(frame.planes, (y, u, v), strict=True):
        dtype = np.dtype("<u2" if "10" in pix_fmt else "u1")
        plane.update(np.full(plane.buffer_size // dtype.itemsize, value, dtype).tobytes())

    def tag(target):
        for name, value in tags.items():
            setattr(target, name, value)

    tag(frame)
    return {
        "frames": [frame],
        "pix_fmt": pix_fmt,
        "prepare": lambda video: tag(video.codec_context),
        "options": {"qp": "0"},
    }


def colour(path, **clip):
    return load(write_clip(path, **clip)).frames[0][24, 32].astype(int)


@pytest.mark.parametrize("suffix", ["mp4", "mov", "mkv", "webm", "avi", "ts", "flv"])
def test_containers_give_the_same_frames_at_the_same_times(tmp_path, suffix):
    media = load(write_clip(tmp_path / f"a.{suffix}", numbered(24), fps=12))
    assert [number(frame) for frame in media.frames] == [3, 9, 15, 21]
    assert media.times == pytest.approx([0.25, 0.75, 1.25, 1.75], abs=1e-3)
    assert media.duration == pytest.approx(2, abs=2e-3)


@pytest.mark.parametrize("keep", [0.3, 0.6, 0.97])
@pytest.mark.parametrize(
    ("name", "container_options"),
    [
        ("a.mp4", {}),
        ("a.mp4", {"movflags": "faststart"}),
        ("a.mp4", {"movflags": "frag_keyframe+empty_moov"}),
        ("a.mkv", {}),
        ("a.webm", {}),
        ("a.webm", {"live": "1"}),
        ("a.avi", {}),
        ("a.ts", {}),
        ("a.flv", {}),
    ],
)
def test_a_cut_file_is_never_taken_for_a_whole_one(tmp_path, name, container_options, keep):
    path = write_clip(tmp_path / name, noise(12), container_options=container_options)
    assert len(load(path, EVERY_FRAME).frames) == 12
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * keep) | 1])
    with pytest.raises(MediaError, match=rf"{name} (ends after|is cut short|is damaged|has no video)"):
        load(path)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.avi"])
def test_a_cut_between_two_frames_is_found(tmp_path, name):
    faststart = {"movflags": "faststart"} if name == "a.mp4" else {}
    path = write_clip(tmp_path / name, noise(30), container_options=faststart)
    with av.open(path) as container:
        cut = [packet.pos for packet in container.demux()][15]
    path.write_bytes(path.read_bytes()[:cut])
    with pytest.raises(MediaError, match=r"ends after 15 of 30 frames|15 frames can be found"):
        load(path)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.webm"])
def test_damage_between_the_sampled_frames_is_found(tmp_path, name):
    path = write_clip(tmp_path / name, noise(30))
    data = bytearray(path.read_bytes())
    start = len(data) * 3 // 4
    data[start : start + len(data) // 15] = bytes(len(data) // 15)
    path.write_bytes(data)
    with pytest.raises(MediaError, match=f"{name} is .*damaged"):
        load(path, Sampling(max_frames=1))


@pytest.mark.parametrize("degrees", [0, 90, -90, 180])
@pytest.mark.parametrize("mirror", [False, True])
def test_display_turns_and_mirrors_are_applied(tmp_path, degrees, mirror):
    frame = np.zeros((48, 64, 3), np.uint8)
    frame[:16, :16] = 255
    path = write_clip(
        tmp_path / "a.mp4", [frame] * 2, prepare=lambda s: s.set_display_rotation(degrees, mirror)
    )
    expected = np.rot90(frame, degrees // 90)[:, :: -1 if mirror else 1]
    media = load(path)
    for shown in (media.frames[0], next(media.footage.scan())[1]):
        assert shown.shape == expected.shape
        assert np.abs(shown.astype(int) - expected).mean() < 2


def test_anamorphic_pixels_become_square(tmp_path):
    def prepare(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(2)
        stream.set_display_rotation(90)

    assert load(write_clip(tmp_path / "a.mp4", numbered(2), prepare=prepare)).frames[0].shape == (128, 48, 3)


@pytest.mark.parametrize("suffix", ["mp4", "mkv"])
def test_a_variable_rate_gives_the_frame_on_screen_with_its_true_time(tmp_path, suffix):
    times = [n / 10 for n in range(11)] + [2, 3]
    media = load(write_clip(tmp_path / f"a.{suffix}", numbered(13), times=times, options={"bf": "0"}))
    assert [(time, number(frame)) for time, frame in media.footage.scan(start=1.5, end=1.5)] == [(1.0, 10)]
    assert [times[number(frame)] for frame in media.frames] == pytest.approx(media.times)
    assert len(set(media.times)) == len(media.times)


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "webm", "avi", "ts"])
def test_a_scan_from_the_middle_matches_a_scan_from_the_start(tmp_path, suffix):
    path = write_clip(tmp_path / f"a.{suffix}", moving_square(30), options={"g": "6"})
    footage = load(path).footage
    whole = list(footage.scan(32))
    assert (len(whole), whole[0][1].shape) == (30, (24, 32, 3))
    for first in range(30):
        part = list(footage.scan(32, start=first / 10 + 0.05, end=first / 10 + 0.25))
        assert [time for time, _ in part] == [time for time, _ in whole[first : first + 3]]
        assert np.array_equal(part[0][1], whole[first][1])
    assert list(footage.scan(start=3.0)) == []


@pytest.mark.parametrize("codec", ["libx264", "libx265"])
def test_seeking_in_open_groups_of_pictures(tmp_path, codec):
    options = {f"{codec[3:]}-params": "open-gop=1:keyint=8:min-keyint=8:scenecut=0:bframes=3:log-level=0"}
    footage = load(write_clip(tmp_path / "a.mp4", numbered(30), codec=codec, options=options)).footage
    assert [number(next(footage.scan(start=n / 10))[1]) for n in range(30)] == list(range(30))


def test_seeking_where_key_frames_are_not_whole_pictures(tmp_path):
    options = {"x264-params": "intra-refresh=1:keyint=8:scenecut=0:bframes=0"}
    footage = load(write_clip(tmp_path / "a.mp4", moving_square(30), options=options)).footage
    for time, frame in footage.scan():
        assert np.array_equal(next(footage.scan(start=time))[1], frame)


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "ts"])
def test_a_clip_trimmed_without_re_encoding_starts_at_its_key_frame(tmp_path, suffix):
    options = {"x264-params": "open-gop=1:keyint=8:min-keyint=8:scenecut=0:bframes=2:b-adapt=0"}
    whole = write_clip(tmp_path / f"whole.{suffix}", numbered(30), options=options)
    with av.open(whole) as source, av.open(tmp_path / f"a.{suffix}", "w") as trimmed:
        stream = trimmed.add_stream_from_template(source.streams.video[0])
        packets = [packet for packet in source.demux() if packet.size]
        for packet in packets[[n for n, packet in enumerate(packets) if packet.is_keyframe][1] :]:
            packet.stream = stream
            trimmed.mux(packet)
    media = load(tmp_path / f"a.{suffix}", EVERY_FRAME)
    assert [number(frame) for frame in media.frames] == list(range(8, 30))


@pytest.mark.parametrize(
    ("name", "codec", "pix_fmt", "options"),
    [
        ("a.avi", "mpeg4", "yuv420p", {"bf": "2"}),
        ("a.avi", "mjpeg", "yuvj420p", {}),
        ("a.mp4", "mpeg4", "yuv420p", {}),
        ("a.mp4", "libsvtav1", "yuv420p", {"preset": "12"}),
        ("a.mp4", "libx264", "yuv444p", {"flags": "+ildct+ilme"}),
        ("a.mpg", "mpeg2video", "yuv420p", {"bf": "2"}),
        ("a.webm", "libvpx", "yuv420p", {}),
        ("a.wmv", "wmv2", "yuv420p", {}),
        ("a.mkv", "ffv1", "gray16le", {}),
        ("a.y4m", "rawvideo", "yuv420p", {}),
    ],
)
def test_other_codecs(tmp_path, name, codec, pix_fmt, options):
    frames = numbered(25, 64, 64)
    # As root, SVT-AV1 gives the calling thread real-time priority for good, which can starve later tests.
    with ThreadPoolExecutor(1) as pool:
        path = pool.submit(
            write_clip, tmp_path / name, frames, 25, codec=codec, pix_fmt=pix_fmt, options=options
        )
    media = load(path.result())
    assert [number(frame) for frame in media.frames] == [3, 9, 15, 21]
    assert [*media.times, media.duration] == pytest.approx([0.12, 0.36, 0.6, 0.84, 1])


def test_frames_that_an_edit_list_hides_stay_hidden(tmp_path):
    path = write_clip(tmp_path / "a.mp4", numbered(30), options={"bf": "0", "g": "5"})
    data = bytearray(path.read_bytes())
    with av.open(path) as container:
        start = round(0.7 / container.streams.video[0].time_base)
    struct.pack_into(">II", data, data.rindex(b"elst") + 12, 1000, start)  # one second, from 0.7 s
    media = load(bytes(data), EVERY_FRAME)
    assert [number(frame) for frame in media.frames] == list(range(7, 17))
    assert (media.times[0], media.duration) == (0, 1)


@pytest.mark.parametrize(
    ("yuv", "matrix", "value_range", "rgb"),
    [
        ((63, 102, 240), 1, 1, (255, 0, 0)),
        ((81, 90, 240), 6, 1, (255, 0, 0)),
        ((74, 97, 240), 9, 1, (255, 0, 0)),
        ((54, 99, 255), 1, 2, (255, 0, 0)),
        ((16, 128, 128), 1, 2, (16, 16, 16)),
        ((16, 128, 128), 1, 1, (0, 0, 0)),
        ((235, 128, 128), 1, 1, (255, 255, 255)),
    ],
)
def test_colour_matrix_and_range(tmp_path, yuv, matrix, value_range, rgb):
    clip = flat_yuv(*yuv, colorspace=matrix, color_range=value_range)
    assert colour(tmp_path / "a.mp4", **clip) == pytest.approx(rgb, abs=3)


@pytest.mark.parametrize(("transfer", "white"), [(16, 573), (18, 721)], ids=["PQ", "HLG"])
def test_hdr_white_is_near_white_and_highlights_keep_their_order(tmp_path, transfer, white):
    tags = {"color_trc": transfer, "color_primaries": 9, "colorspace": 9, "color_range": 1}
    black, grey, paper, sun = (
        colour(tmp_path / f"{y}.mp4", **flat_yuv(y, 512, 512, "yuv420p10le", **tags))
        for y in (64, 400, white, 940)
    )
    assert black.max() == 0
    assert 90 < grey[0] < 130
    assert 235 <= paper.min() <= paper.max() < sun.min()
    assert np.ptp(paper) <= 1


def test_a_wide_gamut_is_converted(tmp_path):
    # sRGB red is (234, 51, 35) in Display P3.
    clip = flat_yuv(92, 103, 209, colorspace=1, color_range=1, color_primaries=12, color_trc=13)
    assert colour(tmp_path / "a.mp4", **clip) == pytest.approx((255, 0, 0), abs=8)


@pytest.mark.parametrize(
    ("name", "codec", "pix_fmt"),
    [("a.mov", "png", "rgba"), ("a.mov", "prores_ks", "yuva444p10le"), ("a.webm", "libvpx-vp9", "yuva420p")],
)
def test_transparent_video_shows_the_background(tmp_path, name, codec, pix_fmt):
    frame = np.full((48, 64, 4), (255, 0, 0, 0), np.uint8)
    frame[:, 32:, 3] = 255
    shown = load(write_clip(tmp_path / name, [frame] * 2, codec=codec, pix_fmt=pix_fmt)).frames[1]
    assert shown[24, 8].min() > 250
    assert shown[24, 56, 1] < 10


def test_sound_alone_is_not_a_clip(tmp_path):
    with av.open(tmp_path / "a.mp4", "w") as container:
        stream = container.add_stream("aac", 16_000, layout="mono")
        frame = av.AudioFrame.from_ndarray(tone(1)[None], "fltp", "mono")
        frame.sample_rate = 16_000
        container.mux([*stream.encode(frame), *stream.encode(None)])
    with pytest.raises(MediaError, match=r"a\.mp4 has no video track"):
        load(tmp_path / "a.mp4")
