import numpy as np
import pytest
from clips import click, moving_square, number, numbered, write_clip

from sightcheck.errors import MediaError
from sightcheck.media import SAMPLE_RATE, Pixels, encode_clip, encode_picture, load, resize, save_clip


@pytest.mark.parametrize("fps", [8, 29.97])
def test_a_saved_clip_keeps_colour_timing_and_sound(tmp_path, fps):
    frames = moving_square(12)
    save_clip(tmp_path / "a.mp4", iter(frames), fps, click(0.4, 0.2))
    media = load(tmp_path / "a.mp4")
    times, shown = zip(*media.footage.scan(), strict=True)
    assert [*times, media.duration] == pytest.approx(np.arange(13) / fps, abs=1e-3)
    assert shown[0][24, 8].tolist() == pytest.approx(frames[0][24, 8].tolist(), abs=4)
    assert np.argmax(media.footage.sound() > 0.4) / SAMPLE_RATE == pytest.approx(0.2, abs=0.002)


def test_an_encoded_clip_holds_every_frame_upright_at_its_own_time(tmp_path):
    times = [n / 10 for n in range(10)] + [2, 3]
    path = write_clip(
        tmp_path / "a.mkv",
        numbered(12),
        sound=click(3, 2),
        times=times,
        prepare=lambda s: s.set_display_rotation(90),
    )
    media = load(path)
    copy = load(encode_clip(media))
    assert [(time, number(frame)) for time, frame in copy.footage.scan()] == list(
        zip(times, range(12), strict=True)
    )
    assert (copy.duration, copy.frames[0].shape, copy.has_sound) == (media.duration, (64, 48, 3), True)
    assert encode_clip(media) == encode_clip(media)


def test_odd_sides_and_a_single_frame_can_be_encoded():
    copy = load(encode_clip(load(Pixels(numbered(1, 33, 17), fps=2))))
    assert (copy.frames[0].shape, copy.duration, copy.has_sound) == ((18, 34, 3), 0.5, False)


def test_a_picture_is_not_encoded_as_a_clip():
    with pytest.raises(MediaError, match="encode_picture"):
        encode_clip(load(numbered(1)[0]))


@pytest.mark.parametrize(("format", "error"), [("png", 0), ("JPEG", 2), ("jpg", 2), ("webp", 3)])
def test_pictures_round_trip(format, error):
    frame = moving_square(1)[0]
    assert np.abs(load(encode_picture(frame, format)).frames[0].astype(int) - frame).mean() <= error


def test_resize_keeps_the_shape_and_never_enlarges():
    frame = numbered(1, 400, 2)[0]
    assert resize(frame, 40).shape == (1, 40, 3)
    assert resize(frame, 800) is frame
