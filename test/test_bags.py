import shutil
import sqlite3

import pytest
from bags import compressed, packet, write_ros1, write_ros2
from support import psnr, video_packets

from uw_perception.errors import UserError
from uw_perception.media.sources import open_source

STAMPS = [5 * 10**9 + n * 10**8 for n in range(24)]
KINDS = {
    "mcap": lambda path, entries: write_ros2(path, entries),
    "mcap, chunks compressed": lambda path, entries: write_ros2(path, entries, compression="STORAGE"),
    "mcap, file compressed": lambda path, entries: write_ros2(path, entries, compression="FILE"),
    "sqlite3": lambda path, entries: write_ros2(path, entries, "SQLITE3"),
    "sqlite3, messages compressed": lambda path, entries: write_ros2(path, entries, "SQLITE3", "MESSAGE"),
    "ros 1": lambda path, entries: write_ros1(path.with_suffix(".bag"), entries),
    "ros 1, bz2": lambda path, entries: write_ros1(path.with_suffix(".bag"), entries, "BZ2"),
    "ros 1, lz4": lambda path, entries: write_ros1(path.with_suffix(".bag"), entries, "LZ4"),
}


@pytest.fixture(scope="module")
def images(dive):
    return [dive.frame(index)[0] for index in range(24)]


@pytest.fixture(scope="module")
def entries(images):
    return [("/cam", stamp + 10**12, compressed(stamp, image)) for stamp, image in zip(STAMPS, images, strict=True)]


def data_file(path):
    return (
        next(path.glob("*_0.*"), None) or next(f for f in path.iterdir() if f.suffix != ".yaml")
        if path.is_dir()
        else path
    )


def stamps(path):
    return [frame.stamp for frame in open_source(path)]


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_is_read_whole_bare_and_without_metadata(tmp_path, entries, images, kind):
    path = KINDS[kind](tmp_path / "dive", entries)
    source = open_source(path)
    frames = list(source)
    assert [frame.stamp for frame in frames] == STAMPS and source.notes == [] and source.rate == pytest.approx(10)
    assert psnr(frames[-1].picture.rgb(), images[-1]) > 33 and frames[0].recorded == STAMPS[0] + 10**12
    (tmp_path / "dive/metadata.yaml").unlink(missing_ok=True)
    assert stamps(path) == stamps(data_file(path)) == STAMPS


@pytest.mark.parametrize("share", [0.5, 0.77])
@pytest.mark.parametrize("kind", KINDS)
def test_a_bag_cut_short_gives_what_is_readable_and_says_where_it_ends(tmp_path, entries, kind, share):
    path = KINDS[kind](tmp_path / "dive", entries)
    data = data_file(path).read_bytes()
    data_file(path).write_bytes(data[: int(len(data) * share)])
    source = open_source(path)
    read = [frame.stamp for frame in source]
    assert read == STAMPS[: len(read)] and 24 * share - 5 < len(read) < 24
    assert f"ends at record time {1000 + read[-1] / 1e9:.3f} s" in source.notes[0]


def test_a_split_bag_without_definitions_is_read_in_order(tmp_path, entries):
    (tmp_path / "dive.bag").mkdir()
    for part in range(12):
        file = data_file(write_ros2(tmp_path / f"part{part}", entries[2 * part : 2 * part + 2], "SQLITE3"))
        with sqlite3.connect(file) as database:
            database.execute("DELETE FROM message_definitions")
        shutil.copy(file, tmp_path / f"dive.bag/dive_{part}.db3")
    assert stamps(tmp_path / "dive.bag") == STAMPS


def test_a_missing_part_is_named(tmp_path, entries):
    path = write_ros2(tmp_path / "dive", entries)
    name = data_file(path).name
    (path / "metadata.yaml").write_text(
        (path / "metadata.yaml").read_text().replace(f"- {name}", f"- {name}\n  - lost.mcap")
    )
    source = open_source(path)
    assert len(list(source)) == 24 and source.notes == ["lost.mcap is listed in metadata.yaml, but is missing"]


def test_messages_still_in_sqlites_log_are_read(tmp_path, entries):
    database = sqlite3.connect(data_file(write_ros2(tmp_path / "dive", entries[:3], "SQLITE3")))
    database.execute("PRAGMA journal_mode = WAL")
    database.execute(
        "INSERT INTO messages (topic_id, timestamp, data) SELECT topic_id, timestamp + 1, data FROM messages"
    )
    database.commit()
    assert len(stamps(shutil.copytree(tmp_path / "dive", tmp_path / "at_the_power_loss"))) == 6
    database.close()


def test_several_cameras_are_listed(tmp_path, entries):
    path = write_ros2(tmp_path / "dive", [entries[0], ("/down", *entries[1][1:])])
    with pytest.raises(UserError, match="/cam, /down with --topic"):
        open_source(path)
    assert [frame.stamp for frame in open_source(path, "down")] == STAMPS[1:2]


@pytest.mark.parametrize(
    ("transport", "codec"), [("ffmpeg", "libx265"), ("foxglove", "libx264"), ("compressed", "libx264")]
)
def test_video_packets_that_start_between_key_frames(tmp_path, images, transport, codec):
    packets = video_packets(images, codec, tmp_path)[3:]
    recorded = [
        ("/cam", order, packet(transport, STAMPS[number], data)) for order, (number, data) in enumerate(packets)
    ]
    source = open_source(write_ros2(tmp_path / "dive", recorded))
    frames = list(source)
    assert [frame.stamp for frame in frames] == STAMPS[10:] and source.undecodable == 7 and "7 video" in source.notes[0]
    assert min(psnr(frame.picture.rgb(), image) for frame, image in zip(frames, images[10:], strict=True)) > 30


@pytest.mark.parametrize(("name", "frames"), [("images.bag", 3), ("aruco_images.bag", 1)])
def test_real_bags(cli, shared, tmp_path, name, frames):
    assert cli("replay", shared / "bags" / name, "--out", tmp_path)["frames"] == frames
