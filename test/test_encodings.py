import io
import os
import pickle
import struct
import subprocess
import zlib
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image, ImageOps
from support import psnr, raw_message, same_objects

from uw_perception.media.encodings import RawPicture
from uw_perception.media.images import BadFrame, encode, resized
from uw_perception.media.messages import MessageDecoder
from uw_perception.media.pictures import BitDepth, CompressedPicture

EXACT = ["rgb8", "bgr8", "rgba8", "bgra8", "rgb16", "bgr16", "8UC3"]
GREY = ["mono8", "mono16", "8UC1"]
BAYER = [f"bayer_{order}{bits}" for order in ("rggb", "bggr", "gbrg", "grbg") for bits in (8, 16)]
SAMPLED = ["yuv422", "uyvy", "yuv422_yuy2", "yuyv", "nv12", "nv21", *BAYER]

ORACLE = """
import pickle, sys, cv_bridge, sensor_msgs.msg
bridge = cv_bridge.CvBridge()
images = [bridge.imgmsg_to_cv2(sensor_msgs.msg.Image(**m), "rgb8").tobytes() for m in pickle.load(sys.stdin.buffer)]
pickle.dump(images, sys.stdout.buffer)
"""


@pytest.mark.parametrize("encoding", EXACT + GREY + SAMPLED)
def test_every_encoding_gives_the_scene_whatever_its_padding_and_byte_order(scene, pipeline, encoding):
    picture = RawPicture(raw_message(scene, encoding))
    expected = (scene @ [0.299, 0.587, 0.114])[..., None] if encoding in GREY else scene
    assert psnr(picture.rgb(), expected) > (33 if encoding in SAMPLED else 55)
    if encoding not in GREY:
        assert same_objects(pipeline(scene), pipeline(picture, 0.1), 0.7)
    for padding in (1, 2, 7):
        odd = RawPicture(raw_message(scene, encoding, padding=padding, big_endian=True))
        assert np.array_equal(odd.rgb((320, 180)), resized(picture.rgb(), (320, 180)))
        assert np.array_equal(odd.rgb(), picture.rgb())


def test_agrees_with_cv_bridge(scene):
    clean = {"PATH": os.defpath}  # Debian's own Python, without this environment's libraries
    if not os.path.exists("/usr/bin/python3") or subprocess.call(
        ["/usr/bin/python3", "-c", "import cv_bridge"], env=clean, stderr=subprocess.DEVNULL
    ):
        pytest.skip("needs Debian's python3-cv-bridge")
    messages = [raw_message(scene, name) for name in [*EXACT[:-1], "mono8", "mono16", "yuv422", *BAYER]]
    fields = pickle.dumps([{**vars(message), "data": message.data.tobytes()} for message in messages])
    answer = subprocess.run(
        ["/usr/bin/python3", "-c", ORACLE], input=fields, stdout=subprocess.PIPE, env=clean, check=True
    )
    for message, theirs in zip(messages, pickle.loads(answer.stdout), strict=True):
        difference = RawPicture(message).rgb().ravel().astype(int) - np.frombuffer(theirs, np.uint8)
        assert np.abs(difference).max() <= 1, message.encoding


@pytest.mark.parametrize("bits", [10, 12, 14, 16])
def test_a_shallow_sensor_is_not_taken_for_a_dark_frame(scene, bits):
    depth, dark = BitDepth(), scene // 16
    assert psnr(RawPicture(raw_message(scene, "rgb16", bits=bits), depth).rgb(), scene) > 50
    for known in (depth, BitDepth(bits)):  # the estimate does not fall again
        assert psnr(RawPicture(raw_message(dark, "rgb16", bits=bits), known).rgb(), dark) > 50


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"data": np.zeros(10, np.uint8)}, "buffer has 10 bytes"),
        ({"width": 0}, "size is 0×"),
        ({"step": 5}, "step of 5"),
        ({"encoding": "16UC1"}, "depth"),
        ({"encoding": "32FC1"}, "depth"),
        ({"encoding": "hsv"}, "not supported"),
        ({"encoding": "nv12", "width": 7}, "odd size"),
        ({"width": 8193}, "above the limit"),
    ],
)
def test_a_bad_raw_frame_names_its_cause(scene, changes, cause):
    with pytest.raises(BadFrame, match=cause):
        RawPicture(SimpleNamespace(**{**vars(raw_message(scene, "rgb8")), **changes}))


@pytest.mark.parametrize("encoding", ["rgb8", "mono16", "bayer_rggb8"])
@pytest.mark.parametrize("size", [(1, 1), (2, 1), (1, 300)])
def test_the_smallest_frames_decode(scene, pipeline, encoding, size):
    found = pipeline(RawPicture(raw_message(resized(scene, size), encoding)), 0.001)
    assert (found.boxes >= 0).all() and (found.boxes <= size * 2).all()


@pytest.mark.parametrize(("suffix", "stated"), [(".jpg", "png"), (".png", "jpg"), (".webp", ""), (".jpg", "h264")])
def test_the_bytes_decide_the_format(scene, suffix, stated):
    message = SimpleNamespace(header=None, format=stated, data=np.frombuffer(encode(scene, suffix), np.uint8))
    [(_, picture)] = MessageDecoder().decode(message, None)
    assert psnr(picture.rgb(), scene) > 33


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp"])
def test_a_file_cut_anywhere_is_a_bad_frame(scene, suffix):
    data = encode(scene, suffix)
    for length in (0, 3, 30, 700, len(data) // 2):
        with pytest.raises(BadFrame):
            CompressedPicture(data[:length]).rgb()


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp", ".tiff", ".bmp"])
def test_damaged_bytes_give_a_picture_or_a_bad_frame_and_nothing_else(scene, suffix):
    rng, data, refused = np.random.default_rng(0), np.frombuffer(encode(scene[:16, :24], suffix), np.uint8), 0
    for _ in range(200):
        damaged = data.copy()
        damaged[rng.integers(-200, 200, 3) % len(data)] = rng.integers(0, 256, 3)
        try:
            assert CompressedPicture(damaged.tobytes()).rgb((12, 8)).shape == (8, 12, 3)
        except BadFrame:
            refused += 1
    assert refused


@pytest.mark.parametrize("side", [8193, 60000])
def test_a_huge_header_is_refused_before_decoding(scene, side):
    jpeg, png = bytearray(encode(scene)), bytearray(encode(scene, ".png"))
    struct.pack_into(">HH", jpeg, jpeg.index(b"\xff\xc0") + 5, side, side)
    struct.pack_into(">II", png, 16, side, side)
    struct.pack_into(">I", png, 29, zlib.crc32(png[12:29]))
    for data in (jpeg, png):
        with pytest.raises(BadFrame, match="above the limit"):
            CompressedPicture(bytes(data))


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_rotation_agrees_with_pillow(scene, kind, orientation):
    file, exif = io.BytesIO(), Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(scene).save(file, kind, exif=exif, **({} if kind == "TIFF" else {"quality": 95}))
    Image.fromarray(scene).save(lossless := io.BytesIO(), "PNG", exif=exif, compress_level=1)
    expected = np.array(ImageOps.exif_transpose(Image.open(lossless)))
    picture = CompressedPicture(file.getvalue())
    assert picture.size == expected.shape[1::-1] and psnr(picture.rgb(), expected) > 36
    half = (picture.size[0] // 2, picture.size[1] // 2)
    assert psnr(picture.rgb(half), resized(expected, half)) > 33
