import numpy as np
import pytest
from support import psnr, video_packets

from uw_perception.media.images import BadFrame, resized
from uw_perception.media.packets import PacketDecoder


@pytest.fixture(scope="module")
def images(dive):
    return [resized(dive.frame(2 * index)[0], (320, 180)) for index in range(30)]


@pytest.fixture(scope="module", params=[("libx264", 0), ("libx264", 2), ("libx265", 0), ("libx265", 2)], ids=str)
def packets(request, images, tmp_path_factory):
    return video_packets(images, request.param[0], tmp_path_factory.mktemp("video"), b_frames=request.param[1])


def decode(packets):
    decoder, pictures, bad = PacketDecoder(), [], 0
    for number, data in packets:
        try:
            pictures += decoder.decode(data, number)
        except BadFrame:
            bad += 1
    pictures += decoder.flush()
    assert len(pictures) + decoder.skipped + bad == len(packets)
    return {number: picture.rgb() for number, picture in pictures}


def test_every_frame_comes_in_order_with_its_own_tag(images, packets):
    pictures = decode(packets)
    assert list(pictures) == list(range(30))
    assert min(psnr(pictures[number], image) for number, image in enumerate(images)) > 30


def test_joining_late_waits_for_a_key_frame(packets):
    whole, late = decode(packets), decode(packets[3:])
    assert list(late) == list(range(10, 30))
    assert all(np.array_equal(late[number], whole[number]) for number in late)


def test_no_smeared_picture_follows_a_lost_packet(packets):
    whole = decode(packets)
    for lost in range(18):
        pictures = decode(packets[:lost] + packets[lost + 1 :])
        assert [number for number in pictures if not np.array_equal(pictures[number], whole[number])] == [], lost
        assert set(range(20, 30)) <= set(pictures)


def test_it_recovers_from_garbage_and_from_a_packet_cut_short(packets):
    rng = np.random.default_rng(0)
    garbage = [(-1, b"\0\0\0\1" + rng.bytes(50)) for _ in range(40)] + [(-1, b""), (-1, b"AV1?")]
    cut = (packets[4][0], packets[4][1][: len(packets[4][1]) // 2])
    whole, pictures = decode(packets), decode([*packets[:4], cut, *garbage, *packets[5:]])
    assert all(np.array_equal(pictures[number], whole[number]) for number in range(20, 30))


def test_parameter_sets_may_come_once_in_a_packet_of_their_own(images, tmp_path):
    def units(data, wanted):
        return b"".join(b"\0\0\1" + unit for unit in data.split(b"\0\0\1")[1:] if (unit[0] & 0x1F in (7, 8)) == wanted)

    packets = video_packets(images, "libx264", tmp_path, b_frames=0)
    stream = [(-1, units(packets[0][1], True)), *((number, units(data, False)) for number, data in packets)]
    assert list(decode(stream[:5] + stream[6:])) == [*range(4), *range(10, 30)]
