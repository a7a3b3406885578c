"""Seven cameras on a real mediamtx, through the loss of one and then of the server."""

from collections import Counter

from cameras import Publisher, mediamtx, read_rows, wait_for, watching, write_video
from helpers import FREE_PORTS, SEAMASK, launched

PASSWORD = "t1de#p@ss"


def test_cameras_and_the_server_come_back_by_themselves(tool, tmp_path):
    out, serve = tmp_path / "out", (SEAMASK, "serve", "--model", "ships", *FREE_PORTS)
    small, large = write_video(tmp_path / "a.mp4", 3, (320, 180), 10), write_video(tmp_path / "b.mp4", 3, fps=10)

    def events(kind):
        return [row["source"] for row in read_rows(out, "events") if row["event"] == kind]

    def wait_for_answers(cameras):
        before = len(read_rows(out))
        wait_for(lambda: Counter(row["source"] for row in read_rows(out)[before:]) >= Counter(3 * cameras))

    with mediamtx(tool("mediamtx"), tmp_path, PASSWORD) as address, launched(*serve) as server:
        names = [f"{address}/cam{number}" for number in range(7)]
        publishers = [Publisher(small, f"rtsp://{name}") for name in names]
        urls = [f"rtsp://guard:{PASSWORD}@{name}" for name in names]
        with watching(out, *urls, "--model", "ships", "--url", server.url, "--fps", 2) as process:
            wait_for_answers(names)
            lost_before = len(events("camera_lost"))  # a reader may come before its publisher

            publishers[0].stop()
            wait_for(lambda: len(events("camera_lost")) > lost_before)
            wait_for_answers(names[1:])
            publishers[0] = Publisher(large, f"rtsp://{names[0]}")
            wait_for_answers(names)
            assert events("camera_lost")[lost_before:] == events("camera_back")[lost_before:] == names[:1]
            assert events("resolution_changed") == names[:1]

            server.terminate()
            server.wait()
            wait_for(lambda: len(events("server_lost")) == 7)
            with launched(*serve, "--grpc-port", server.at["gRPC"]):
                wait_for_answers(names)
                assert sorted(events("server_back")) == names
                process.terminate()
                assert process.wait(20) == 0
        for publisher in publishers:
            publisher.stop()

    last_loss = [row for row in read_rows(out, "events") if row["event"] == "camera_lost"][-1]
    assert (out / last_loss["snapshot"]).is_file()
    for path in out.rglob("*"):
        assert "t1de" not in path.name
        assert path.is_dir() or b"t1de" not in path.read_bytes()
