"""What the node does with frames."""

import threading
import time

import numpy as np
import pytest
from geometry_msgs.msg import PoseArray
from rig import BEST_EFFORT, LATCHED, Rig, as_ros, next_header
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import CameraInfo, CompressedImage, Image
from support import psnr, raw_message, rows_of, same_objects, video_packets
from test_encodings import EXACT, GREY, SAMPLED
from vision_msgs.msg import LabelInfo, VisionInfo

from uw_perception.datasets.dive import CLASSES
from uw_perception.inference.enhancement import Enhancement
from uw_perception.media.encodings import RawPicture
from uw_perception.media.images import decode, encode, resized
from uw_perception.media.messages import TRANSPORTS, Stamp, stamp_of
from uw_perception.ros import messages
from uw_perception.ros.playback import result_of

pytestmark = pytest.mark.usefixtures("private_dds")


@pytest.fixture(scope="module")
def rig(private_dds):
    with Rig({"use_sim_time": True}) as rig:  # with no /clock, so nothing may depend on ROS time
        rig.images = rig.camera()
        yield rig


def found(message):
    return result_of(message, CLASSES).shown


def settled(rig):
    """The counts, once every frame received is accounted for."""

    def adds_up(_, values):
        return int(values["frames_received"]) == sum(
            int(values[f"frames_{kind}"]) for kind in ("answered", "dropped", "bad")
        )

    return {key[7:]: int(value) for key, value in rig.status(adds_up)[1].items() if key.startswith("frames_")}


def test_it_publishes_the_boxes_and_ids_that_detect_writes(cli, tmp_path, dive):
    (tmp_path / "frames").mkdir()
    images = [dive.frame(index)[0] for index in range(30, 42)]
    for index, image in enumerate(images):
        (tmp_path / f"frames/{index}.png").write_bytes(encode(image, ".png"))
    cli("detect", tmp_path / "frames", "--fps", 10, "--out", tmp_path, "--no-media")
    with Rig() as rig:
        camera, rows = rig.camera(), []
        rig.ask(camera, messages.raw_image(messages.header(Stamp(0, "")), np.zeros_like(images[0])))
        for index, image in enumerate(images):
            answer = rig.ask(camera, messages.raw_image(messages.header(Stamp(index * 10**8, "optical")), image))
            assert all(detection.header == answer.header for detection in answer.detections)
            result = result_of(answer, CLASSES)
            rows += zip(result.names, result.tracks, result.shown.scores, result.shown.boxes, strict=True)
    assert len(rows) > 24
    for (name, track, score, box), row in zip(rows, rows_of(tmp_path / "detections.csv"), strict=True):
        assert (name, track) == (row["class"], row["track"])
        assert [score, *box] == pytest.approx([float(row[key]) for key in ("score", "x0", "y0", "x1", "y1")], abs=0.01)


def test_every_encoding_arrives(rig, scene, pipeline):
    for encoding in EXACT + GREY + SAMPLED:
        raw = raw_message(scene, encoding, padding=3, big_endian=True, bits=12)
        np.testing.assert_allclose(
            found(rig.ask(rig.images, as_ros(raw))).boxes, pipeline(RawPicture(raw)).boxes, atol=0.01
        )


def test_any_size_and_any_stamp_is_answered_in_its_own_terms(rig, scene, pipeline):
    for size, stamp in (((3840, 2160), 0), ((1, 1), 0), ((360, 640), 9 * 10**17), ((641, 359), 5), ((2000, 3), 5)):
        image = resized(scene, size)
        answer = rig.ask(rig.images, messages.raw_image(messages.header(Stamp(stamp, str(size))), image))
        np.testing.assert_allclose(found(answer).boxes, pipeline(image).boxes, atol=0.01)
    assert float(rig.status()[1]["latency_ms_p99"]) < 60_000


def test_nothing_in_view_gives_an_empty_array_and_a_warning_that_says_why(rig, scene):
    for level, word in ((0, "black"), (255, "washed out")):
        assert rig.ask(rig.images, scene).detections
        assert not rig.ask(rig.images, np.full_like(scene, level)).detections
        assert rig.status(lambda status, _, word=word: word in status.message)[0].level == b"\x01"
    start = time.monotonic()
    while time.monotonic() - start < 3.5:
        rig.ask(rig.images, scene)
        time.sleep(0.1)
    assert "frozen" in rig.status()[0].message


def test_a_bad_frame_is_counted_and_named_and_the_next_works(rig, scene):
    before = settled(rig)
    for change in (
        {"height": 400},
        {"width": 0},
        {"encoding": "16UC1"},
        {"width": 60000, "height": 60000},
        {"step": 1},
    ):
        raw = raw_message(scene, "rgb8")
        vars(raw).update(change)
        rig.images.publish(as_ros(raw))
        assert rig.ask(rig.images, scene).detections
    assert settled(rig)["bad"] == before["bad"] + 5
    assert "its buffer has" in rig.node.log and rig.node.log.count("Skipped a bad frame") < 5


def test_in_a_flood_only_the_newest_frame_waits(rig, scene):
    before, heard = settled(rig), rig.listen("detections")
    flood = [messages.raw_image(next_header(), scene) for _ in range(200)]
    heard.clear()
    for message in flood:
        rig.images.publish(message)
        time.sleep(0.001)
    rig.until(lambda: heard and heard[-1].header == flood[-1].header)
    assert len(heard) < 150 and settled(rig)["dropped"] > before["dropped"]


def test_max_rate_holds_and_the_last_frame_is_still_answered(rig, scene):
    heard, started = rig.listen("detections"), time.monotonic()
    assert rig.set(max_rate=4).successful
    heard.clear()
    for _ in range(40):
        rig.images.publish(last := messages.raw_image(next_header(), scene))
        time.sleep(0.03)
    rig.until(lambda: heard and heard[-1].header == last.header)
    assert 2 <= len(heard) <= 4 * (time.monotonic() - started) + 2
    assert rig.set(max_rate=0.0).successful


def test_bearings_come_with_a_calibration(rig, scene):
    infos = rig.camera("camera_info", CameraInfo)
    infos.publish(CameraInfo(width=640, height=360))
    time.sleep(0.2)
    rig.ask(rig.images, scene)
    assert "not calibrated" in rig.status()[0].message
    infos.publish(CameraInfo(width=640, height=360, k=[400.0, 0.0, 319.5, 0.0, 400.0, 179.5, 0.0, 0.0, 1.0]))
    poses = rig.ask(rig.images, scene, "bearings", PoseArray).poses
    rays = Rotation.from_quat([[getattr(pose.orientation, axis) for axis in "xyzw"] for pose in poses]).apply([1, 0, 0])
    boxes = found(rig.ask(rig.images, scene)).boxes
    np.testing.assert_allclose(
        rays[:, :2] / rays[:, 2:] * 400 + (320, 180), (boxes[:, :2] + boxes[:, 2:]) / 2, atol=0.01
    )


def test_the_pilots_pictures_and_the_latched_topics(rig, scene, pipeline):
    before = found(rig.ask(rig.images, scene))
    enhanced = RawPicture(rig.ask(rig.images, scene, "image_enhanced", Image)).rgb()
    assert psnr(enhanced, Enhancement()(scene)) > 45
    assert (
        psnr(decode(rig.ask(rig.images, scene, "image_enhanced/compressed", CompressedImage).data.tobytes()), enhanced)
        > 25
    )
    drawn = RawPicture(rig.ask(rig.images, scene, "image_annotated", Image)).rgb()
    assert 0.001 < (drawn != scene).any(2).mean() < 0.2
    assert rig.set(enhancer__tone="normalize").successful
    assert (
        psnr(RawPicture(rig.ask(rig.images, scene, "image_enhanced", Image)).rgb(), Enhancement("normalize")(scene))
        > 45
    )
    assert np.array_equal(found(rig.ask(rig.images, scene)).boxes, before.boxes)

    [labels], [vision] = (
        rig.until(lambda a=a: rig.listen(*a, LATCHED)) for a in (("label_info", LabelInfo), ("vision_info", VisionInfo))
    )
    assert [entry.class_name for entry in labels.class_map] == list(CLASSES)
    assert labels.threshold == pytest.approx(pipeline.info.threshold) and vision.method.startswith("yolo_dafs")


def test_a_frozen_viewer_does_not_hold_up_detections(rig, scene):
    import signal
    import subprocess
    import sys

    program = f"""
import rclpy, sensor_msgs.msg
rclpy.init()
node = rclpy.create_node("viewer")
node.create_subscription(sensor_msgs.msg.Image, "{rig.namespace}/image_annotated", lambda _: print(flush=True), 1)
rclpy.spin(node)
"""
    large, heard = resized(scene, (1280, 720)), rig.listen("detections")
    with subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as viewer:
        try:
            rig.until(lambda: rig.client.count_subscribers("image_annotated") > ("image_annotated" in rig.heard))
            rig.ask(rig.images, large)
            viewer.send_signal(signal.SIGSTOP)
            heard.clear()
            for _ in range(30):
                rig.images.publish(messages.raw_image(next_header(), large))
                time.sleep(0.1)
            assert len(heard) >= 24
        finally:
            viewer.send_signal(signal.SIGCONT)
            viewer.terminate()


def test_a_silent_camera_is_explained_and_any_reliability_is_followed(scene):
    with Rig() as rig:
        rig.client.create_publisher(CompressedImage, "front/image/compressed", 1)
        status, _ = rig.status(lambda status, _: "No frames" in status.message)
        assert (
            status.level == b"\x02"
            and f"{rig.namespace}/image (" in status.message
            and "publishers: none" in status.message
        )
        assert f"{rig.namespace}/front/image/compressed (compressed)" in status.message
        for qos, word in ((BEST_EFFORT, "best effort"), (5, "reliable"), (BEST_EFFORT, "best effort")):
            camera = rig.camera(qos=qos)
            rig.status(
                lambda status, _, word=word: f"Image, {word})" in status.message and "containers" in status.message
            )
            assert rig.ask(camera, resized(scene, (320, 180))).detections
            rig.client.destroy_publisher(camera)
        assert rig.node.log.count("No frames") == 3


def test_a_remapped_compressed_camera_on_its_side_with_a_gripper_in_view(scene, pipeline):
    parameters = {
        "image_transport": "compressed",
        "rotation": 90,
        "ignore_regions": (0.0, 0.0, 1.0, 0.5),
        "score_threshold": 0.2,
    }
    with Rig(parameters, "-r", "image:=cam/image_raw") as rig:
        camera, data = (
            rig.camera("cam/image_raw/compressed", CompressedImage),
            encode(np.rot90(scene).copy(), quality=98),
        )
        rig.until(lambda: rig.client.count_subscribers("cam/camera_info"))
        for broken in (data[:3000], b"", data[:700] + bytes(200) + b"\xff\xd9"):
            camera.publish(CompressedImage(header=next_header(), format="jpeg", data=messages.byte_array(broken)))
        boxes = found(
            rig.ask(camera, CompressedImage(header=next_header(), format="png", data=messages.byte_array(data)))
        )
        upright = type(boxes)(
            boxes.boxes[:, [3, 0, 1, 2]] * (-1, 1, -1, 1) + (640, 0, 640, 0), boxes.scores, boxes.labels
        )
        expected = pipeline(scene)
        assert same_objects(expected[expected.boxes[:, 2] < 320], upright, 0.7) and (upright.boxes[:, 0] < 320).all()
        assert settled(rig)["bad"] >= 2


@pytest.mark.parametrize(
    ("transport", "codec"), [("ffmpeg", "libx265"), ("foxglove", "libx264"), ("compressed", "libx264")]
)
def test_video_joined_late_and_with_a_packet_lost(tmp_path, dive, pipeline, transport, codec):
    images = [dive.frame(index)[0] for index in range(20, 60)]
    packets, kind = video_packets(images, codec, tmp_path), messages.message_type(TRANSPORTS[transport])
    lost = next(order for order, (number, _) in enumerate(packets) if number == 23)
    with Rig({"image_transport": transport, "score_threshold": 0.1}) as rig:
        heard = rig.listen("detections")
        camera = rig.camera(f"image/{transport}", kind)
        rig.status()
        for number, data in packets[3:lost] + packets[lost + 1 :]:
            head = messages.header(Stamp(number, "video"))
            where = {"timestamp": head.stamp, "frame_id": "video"} if transport == "foxglove" else {"header": head}
            camera.publish(kind(data=messages.byte_array(data), **where))
            time.sleep(0.06)
        rig.until(lambda: heard and stamp_of(heard[-1]).nanoseconds >= 37)
    numbers = [stamp_of(answer).nanoseconds for answer in heard]
    assert numbers == sorted(numbers) and 10 <= numbers[0] < 20 and not set(numbers) & set(range(23, 30))
    assert all(same_objects(pipeline(images[n]), found(answer), 0.5) for n, answer in zip(numbers, heard, strict=True))


def test_four_cameras_take_fair_turns_and_keep_their_own_tracks(dive):
    names = ("front", "down", "left", "right")
    with Rig({"cameras": names, "down.rotation": 180}) as rig:
        cameras = [rig.camera(f"{name}/image") for name in names]
        images = [dive.frame(20 * n)[0] for n in range(4)]
        first = [rig.ask(c, image, f"{name}/detections") for c, image, name in zip(cameras, images, names, strict=True)]
        front, done = rig.listen("front/detections"), threading.Event()

        def flood():
            while not done.wait(0.003):
                cameras[0].publish(messages.raw_image(first[0].header, images[0]))

        threading.Thread(target=flood).start()
        try:
            overtaken = []
            for index in (1, 2, 3) * 4:
                before, again = len(front), messages.raw_image(first[index].header, images[index])
                answer = rig.ask(cameras[index], again, f"{names[index]}/detections")
                overtaken.append(len(front) - before)
                assert [d.id for d in answer.detections] == [str(n + 1) for n in range(len(first[index].detections))]
        finally:
            done.set()
        assert np.median(overtaken) <= 3 and len(front) > 6
        statuses = rig.heard["/diagnostics"]
        rig.until(
            lambda: statuses and sum(s.name.startswith(rig.namespace[1:] + "/") for s in statuses[-1].status) == 4
        )
