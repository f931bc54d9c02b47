import numpy as np
import pytest
from clips import click, noise
from PIL import Image

from sightcheck.errors import MediaError, NonFiniteError
from sightcheck.media import SAMPLE_RATE, Pixels, Sampling, content_digest, load

EVERY_FRAME = Sampling(fps=1000, max_frames=1000)
RAMP = np.arange(256, dtype=np.uint8).reshape(16, 16, 1).repeat(3, axis=2)


@pytest.mark.parametrize(
    "pixels",
    [
        RAMP,
        RAMP[..., 0],
        RAMP.transpose(2, 0, 1),
        Pixels(RAMP / 255, value_range=(0, 1)),
        Pixels((RAMP / 127.5 - 1).astype(np.float16), value_range=(-1, 1)),
        Pixels(RAMP.astype(np.uint16) * 257, value_range=(0, 65535)),
        Pixels(RAMP[None], layout="NHWC"),
        Pixels(Image.fromarray(RAMP)),
    ],
)
def test_one_ramp_in_every_range_gives_the_same_pixels(pixels):
    assert np.array_equal(load(pixels).frames[0], RAMP)
    assert content_digest(pixels) == content_digest(RAMP)


def test_the_range_is_never_guessed_from_the_picture():
    assert load(Pixels(np.full((8, 8, 3), 0.5), value_range=(-1, 1))).frames[0].max() == 191
    assert load(Pixels(np.full((8, 8, 3), 1.1), value_range=(0, 1))).frames[0].min() == 255


@pytest.mark.parametrize("count", [1, 3, 8])
@pytest.mark.parametrize("layout", ["THWC", "TCHW", "CTHW", "NCTHW", "BFCHW", "WHCT"])
def test_a_declared_layout_is_honoured(layout, count):
    frames = np.stack(noise(count))
    order = ["NTHWC".index(axis) for axis in layout.replace("B", "N").replace("F", "T")]
    data = frames[None].transpose(order) if 0 in order else frames.transpose([axis - 1 for axis in order])
    media = load(Pixels(data, layout=layout, fps=4), EVERY_FRAME)
    assert np.array_equal(media.frames, frames)
    assert media.duration == count / 4


@pytest.mark.parametrize("shape", [(8, 3, 48, 64), (3, 8, 48, 64), (8, 48, 64, 3)])
def test_a_shape_with_one_reading_needs_no_layout(shape):
    media = load(Pixels(np.zeros(shape, np.uint8), fps=8), EVERY_FRAME)
    assert np.shape(media.frames) == (8, 48, 64, 3)


def zeros(*shape):
    return np.zeros(shape, np.uint8)


@pytest.mark.parametrize(
    ("pixels", "message"),
    [
        (Pixels(zeros(3, 3, 48, 64), fps=8), 'layout="TCHW" or layout="CTHW"'),
        (Pixels(zeros(1, 3, 1, 48, 64), fps=8), 'layout="NTCHW" or layout="NCTHW"'),
        (Pixels(zeros(3, 48, 64), fps=8), 'layout="THW"'),
        (zeros(3, 48, 3), 'layout="HWC" or layout="CHW"'),
        (zeros(8), r"shape \(8,\)"),
        (zeros(8, 48, 64, 3), "fps="),
        ([Image.new("RGB", (8, 8))] * 2, "fps="),
        (Pixels(zeros(8, 48, 64, 3), fps=float("nan")), "fps="),
        (Pixels(zeros(8, 48, 64, 3), layout="TCHW", fps=8), "48 channels"),
        (Pixels(zeros(48, 64, 3), layout="THWC"), "does not describe"),
        (Pixels(zeros(2, 3, 48, 64), layout="NCHW"), "batch of 2"),
        (Pixels(zeros(0, 48, 64, 3), fps=8), "no frames"),
        (zeros(0, 64, 3), "no pixels"),
        (Pixels([zeros(8, 8, 3), zeros(9, 8, 3)], fps=8), "different sizes"),
        (Pixels(["a.png"], fps=8), "holds a str"),
        (RAMP / 255, "value_range="),
        (RAMP.astype(np.int64), "value_range="),
        (RAMP.astype(complex), "real numbers"),
        (Pixels(RAMP / 127.5 - 1, value_range=(0, 1)), "from -1 to 1, outside"),
        (Pixels(RAMP / 255, value_range=(1, 1)), "black, white"),
        (Pixels(RAMP, sound=np.zeros(9), sample_rate=8000), "cannot have sound"),
        (Pixels([RAMP], fps=8, sound=np.zeros(9)), "sample_rate"),
    ],
)
def test_what_cannot_be_known_is_refused_with_the_remedy(pixels, message):
    with pytest.raises(MediaError, match=message) as caught:
        load(pixels)
    assert not isinstance(caught.value, NonFiniteError)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_nan_is_its_own_error_even_in_a_frame_that_is_not_sampled(bad):
    data = np.zeros((40, 8, 8, 3), np.float32)
    data[0, 0, 0, 0] = bad
    with pytest.raises(NonFiniteError):
        load(Pixels(data, value_range=(0, 1), fps=8))


def test_tensors():
    import torch

    frames = np.stack(noise(5))
    tensor = torch.from_numpy(frames).permute(3, 0, 1, 2)
    assert np.array_equal(load(tensor[:, 0]).frames[0], frames[0])
    live = (tensor / 127.5 - 1).to(torch.bfloat16).requires_grad_()
    media = load(Pixels(live, "CTHW", (-1, 1), 5, torch.zeros(2, 8000), 8000), EVERY_FRAME)
    assert np.abs(np.array(media.frames, int) - frames).max() <= 1
    assert media.has_sound


def test_pil_frames_alpha_and_boolean_masks():
    frames = [Image.new("RGBA", (8, 8), (255, 0, 0, alpha)) for alpha in (0, 255)]
    for data in (frames, [np.asarray(frame) for frame in frames]):
        assert [f[0, 0].tolist() for f in load(Pixels(data, fps=2)).frames] == [[255] * 3, [255, 0, 0]]
    assert load(np.eye(8, dtype=bool)).frames[0][0, :2, 0].tolist() == [255, 0]


def test_a_reused_buffer_does_not_change_what_was_decoded():
    buffer = RAMP.copy()
    media = load(buffer)
    buffer[:] = 0
    assert np.array_equal(next(media.footage.scan())[1], RAMP)
    assert load(buffer).frames[0].max() == 0


@pytest.mark.parametrize(
    "shape",
    [
        lambda s: s,
        lambda s: np.stack([s, s]),
        lambda s: np.stack([s, s], 1),
        lambda s: (s * 32767).astype("i2"),
    ],
)
def test_sound_is_made_mono_and_resampled(shape):
    pixels = Pixels(noise(4), fps=2, sound=shape(click(2, 1.0, 48_000)), sample_rate=48_000)
    sound = load(pixels).footage.sound()
    assert len(sound) == 2 * SAMPLE_RATE
    assert sound[SAMPLE_RATE + 8] == pytest.approx(0.9, abs=0.05)
    assert content_digest(pixels) != content_digest(Pixels(noise(4), fps=2))
