import io

import numpy as np
import pytest
from clips import noise
from PIL import Image, ImageCms, ImageFile

from sightcheck.errors import MediaError
from sightcheck.media import Sampling, load

COLOURS = [(255, 0, 0), (0, 255, 0), (0, 0, 255)]


def encoded(image, format, **options):
    buffer = io.BytesIO()
    image.save(buffer, format, **options)
    return buffer.getvalue()


def animation(format, delays, frames=None, **options):
    first, *rest = frames or [Image.new("RGB", (16, 16), colour) for colour in COLOURS]
    return encoded(first, format, save_all=True, append_images=rest, duration=delays, **options)


@pytest.fixture(params=["bytes", "PIL"])
def read(request):
    """Files and the PIL images opened from them must look the same."""
    return lambda data: load(data if request.param == "bytes" else Image.open(io.BytesIO(data)))


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF"])
@pytest.mark.parametrize(("orientation", "turns"), [(1, 0), (3, 2), (6, -1), (8, 1)])
def test_exif_orientation_is_applied_once(read, format, orientation, turns):
    pixels = np.zeros((48, 64, 3), np.uint8)
    pixels[:16, :16] = 255
    exif = Image.Exif()
    exif[274] = orientation
    frame = read(encoded(Image.fromarray(pixels), format, exif=exif)).frames[0]
    assert np.abs(frame.astype(int) - np.rot90(pixels, turns)).mean() < 2


@pytest.mark.parametrize(
    ("image", "format", "options", "rgb"),
    [
        (Image.new("RGBA", (8, 8), (255, 0, 0, 0)), "PNG", {}, (255, 255, 255)),
        (Image.new("RGBA", (8, 8), (255, 0, 0, 128)), "PNG", {}, (255, 127, 127)),
        (Image.new("LA", (8, 8), (0, 0)), "PNG", {}, (255, 255, 255)),
        (Image.new("RGB", (8, 8), (9, 9, 9)), "PNG", {"transparency": (9, 9, 9)}, (255, 255, 255)),
        (Image.new("L", (8, 8), 9), "PNG", {"transparency": 9}, (255, 255, 255)),
        (Image.new("P", (8, 8), (255, 0, 0)), "PNG", {"transparency": 0}, (255, 255, 255)),
        (Image.new("P", (8, 8), (255, 0, 0)), "GIF", {"transparency": 0}, (255, 255, 255)),
        (Image.new("P", (8, 8), (255, 0, 0)), "GIF", {}, (255, 0, 0)),
        (Image.new("1", (8, 8), 1), "PNG", {}, (255, 255, 255)),
        (Image.new("CMYK", (8, 8), (0, 255, 255, 0)), "JPEG", {}, (255, 0, 0)),
        (Image.new("I;16", (8, 8), 32768), "PNG", {}, (128, 128, 128)),
        (Image.new("I;16", (8, 8), 200), "PNG", {}, (1, 1, 1)),
        (Image.new("I;16", (8, 8), 200), "PNG", {"transparency": 200}, (255, 255, 255)),
        (Image.new("I;16B", (8, 8), 32768), "TIFF", {}, (128, 128, 128)),
        (Image.new("I;16", (8, 8), 32768), "PPM", {}, (128, 128, 128)),
        (Image.new("RGB", (8, 8), (90, 90, 90)), "AVIF", {}, (90, 90, 90)),
        (Image.new("RGB", (8, 8), (9, 80, 9)), "PNG", {"icc_profile": b"not a profile"}, (9, 80, 9)),
    ],
)
def test_every_mode_becomes_opaque_rgb(read, image, format, options, rgb):
    media = read(encoded(image, format, **options))
    assert not media.is_clip
    assert media.frames[0].shape == (8, 8, 3)
    assert media.frames[0][4, 4].tolist() == pytest.approx(rgb, abs=1)


def test_an_icc_profile_is_applied(read):
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"....").replace(b"bXYZ", b"rXYZ").replace(b"....", b"bXYZ")
    data = encoded(Image.new("RGBA", (8, 8), (255, 0, 0, 255)), "PNG", icc_profile=swapped)
    assert read(data).frames[0][4, 4].tolist() == pytest.approx((0, 0, 255), abs=2)


def test_float_pixels_need_a_range(read):
    with pytest.raises(MediaError, match="value_range"):
        read(encoded(Image.new("F", (8, 8), 0.5), "TIFF"))


@pytest.mark.parametrize("format", ["GIF", "WEBP", "PNG", "AVIF"])
def test_an_animation_is_a_clip_with_its_own_timing(read, format):
    media = read(animation(format, [100, 500, 100]))
    assert (media.times, media.duration, media.has_sound) == ((0, 0.1, 0.6), 0.7, False)
    assert [frame[8, 8].argmax() for frame in media.frames] == [0, 1, 2]
    assert [time for time, _ in media.footage.scan(start=0.3)] == [0.1, 0.6]


def test_a_gif_without_delays_plays_as_in_a_browser(read):
    assert read(animation("GIF", 0)).times == (0, 0.1, 0.2)


def test_the_cover_of_an_animated_png_is_not_a_frame(read):
    media = read(animation("PNG", 200, default_image=True))
    assert [frame[8, 8].argmax() for frame in media.frames] == [1, 2]


def test_a_photo_with_a_second_view_is_a_picture(read):
    media = read(animation("MPO", 100))
    assert not media.is_clip
    assert media.frames[0][8, 8].argmax() == 0


@pytest.mark.parametrize("lenient", [False, True])
@pytest.mark.parametrize("keep", [0.01, 0.5, 0.98])
@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "GIF"])
def test_a_cut_picture_is_an_error_whatever_pillow_was_told(tmp_path, monkeypatch, format, keep, lenient):
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", lenient)
    frames = [Image.fromarray(frame) for frame in noise(3)]
    for data in (encoded(frames[0], format), animation(format.replace("JPEG", "PNG"), 100, frames)):
        (tmp_path / "cut").write_bytes(data[: int(len(data) * keep)])
        with pytest.raises(MediaError, match="cut is damaged"):
            load(tmp_path / "cut")


def test_a_gif_cut_between_frames_is_an_error():
    data = animation("GIF", 100)
    with pytest.raises(MediaError, match="cut short"):
        load(data[: data.rindex(b"\x21\xf9")])


def test_a_picture_is_kept_small_and_scanned_at_full_size(read):
    pixels = noise(1, 1200, 20)[0]
    media = read(encoded(Image.fromarray(pixels), "PNG"))
    assert media.frames[0].shape == (17, Sampling().resolution, 3)
    [(time, frame)] = media.footage.scan()
    assert time == 0
    assert np.array_equal(frame, pixels)
    assert media.footage.sound() is None
