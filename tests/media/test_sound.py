import av
import numpy as np
import pytest
from clips import click, numbered, tone, write_clip

from sightcheck.errors import MediaError
from sightcheck.media import SAMPLE_RATE, load


def onset(path):
    return np.argmax(np.abs(load(path).footage.sound()) > 0.4) / SAMPLE_RATE


@pytest.mark.parametrize(
    ("name", "codec", "rate"),
    [
        ("a.mp4", "aac", 44_100),
        ("a.mp4", "libmp3lame", 44_100),
        ("a.mkv", "aac", 16_000),
        ("a.mkv", "flac", 48_000),
        ("a.webm", "libopus", 48_000),
        ("a.ts", "aac", 48_000),
    ],
)
def test_codec_delay_is_taken_off(tmp_path, name, codec, rate):
    path = write_clip(tmp_path / name, numbered(20), 10, click(2, 1, rate), rate=rate, sound_codec=codec)
    assert onset(path) == pytest.approx(1, abs=0.002)


@pytest.mark.parametrize("suffix", ["mkv", "mp4", "ts"])
@pytest.mark.parametrize(("video_start", "sound_start"), [(0, 0.5), (0.5, 0), (5, 5), (5, 5.5)])
def test_sound_and_frames_share_one_clock(tmp_path, suffix, video_start, sound_start):
    frames = np.zeros((20, 48, 64, 3), np.uint8)
    frames[10] = 255
    times = [video_start + n / 10 for n in range(20)]
    sound = click(2, video_start + 1 - sound_start)
    path = write_clip(tmp_path / f"a.{suffix}", frames, sound=sound, times=times, sound_start=sound_start)
    assert [time for time, frame in load(path).footage.scan() if frame.mean() > 128] == [1.0]
    assert onset(path) == pytest.approx(1, abs=0.002)


def test_a_gap_in_the_sound_stays_open(tmp_path):
    whole = write_clip(tmp_path / "whole.mkv", numbered(20), sound=click(2, 1.5))
    with av.open(whole) as source, av.open(tmp_path / "gap.mkv", "w") as gapped:
        streams = [gapped.add_stream_from_template(stream) for stream in source.streams]
        for packet in source.demux():
            if packet.size and not (packet.stream.type == "audio" and 500 < packet.pts < 1000):
                packet.stream = streams[packet.stream.index]
                gapped.mux(packet)
    assert onset(tmp_path / "gap.mkv") == pytest.approx(1.5, abs=0.002)


def test_absent_sound_is_not_silence(tmp_path):
    absent, silent, loud = (
        load(write_clip(tmp_path / f"{n}.mp4", numbered(10), sound=sound))
        for n, sound in enumerate([None, np.zeros(SAMPLE_RATE // 2), tone(1)])
    )
    assert [absent.has_sound, silent.has_sound, loud.has_sound] == [False, True, True]
    assert absent.footage.sound() is None
    assert np.array_equal(silent.footage.sound(), np.zeros(SAMPLE_RATE))
    assert loud.footage.sound().std() > 0.3
    assert loud.footage.sound() is loud.footage.sound()


def test_stereo_is_as_loud_as_mono(tmp_path):
    path = write_clip(tmp_path / "a.mkv", numbered(10), sound=np.stack([tone(1)] * 2))
    assert load(path).footage.sound() == pytest.approx(tone(1), abs=1e-3)


def test_damaged_sound_is_an_error(tmp_path):
    path = write_clip(tmp_path / "a.mp4", numbered(20), sound=tone(2))
    data = bytearray(path.read_bytes())
    with av.open(path) as container:
        packet = list(container.demux(audio=0))[10]
        data[packet.pos : packet.pos + packet.size] = b"\x55" * packet.size
    path.write_bytes(data)
    with pytest.raises(MediaError, match=r"a\.mp4 has damaged sound"):
        load(path).footage.sound()
