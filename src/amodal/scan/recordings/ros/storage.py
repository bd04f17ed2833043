"""A bag's topics and messages, whichever way it is stored."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from amodal.errors import InputError
from amodal.scan.formats.guard import library_errors

REPAIRS = {".bag": "rosbag reindex", ".mcap": "mcap recover", ".db3": "sqlite3's .recover"}


class Message(NamedTuple):
    topic: str
    time: float  # seconds, by its header, or by the recorder's clock if that is unset
    body: Any


def is_bag_folder(folder: Path) -> bool:
    return bool(_parts(folder))


def _parts(folder: Path) -> list[Path]:
    """What ROS 2 records is NAME_0.db3, NAME_1.db3 and so on, or the same in MCAP."""
    files = sorted([*folder.glob("*.db3"), *folder.glob("*.mcap"), *folder.glob("*.zstd")])
    names = {re.sub(r"_\d+\.", ".", file.name) for file in files}
    return files if len(names) == 1 or (folder / "metadata.yaml").is_file() else []


class Storage:
    """An open bag."""

    def __init__(self, reader: Any, files: list[Path]) -> None:
        self._reader, self._files = reader, files
        self._firsts: dict[str, Any] = {}
        topics = {name: info for name, info in reader.topics.items() if info.msgcount}
        self.kinds = {name: str(info.msgtype).rpartition("/")[2] for name, info in topics.items()}
        self.counts = {name: info.msgcount for name, info in topics.items()}

    def topics(self, *kinds: str) -> list[str]:
        return [name for name, kind in self.kinds.items() if kind in kinds]

    def first(self, topic: str) -> Any:
        if topic not in self._firsts:
            if (message := next(self.messages([topic]), None)) is None:
                raise InputError(f"it is cut short: the messages of {topic} are missing")
            self._firsts[topic] = message.body
        return self._firsts[topic]

    def messages(self, topics: list[str]) -> Iterator[Message]:
        """In the order in which they were recorded."""
        connections = [each for each in self._reader.connections if each.topic in topics]
        stream = self._reader.messages(connections) if connections else iter(())
        while True:
            with _storage_errors(self._files):
                if (found := next(stream, None)) is None:
                    return
                connection, received, data = found
                body = self._reader.deserialize(data, connection.msgtype)
            stamped = seconds(body.header) if hasattr(body, "header") else 0
            yield Message(connection.topic, stamped or received / 1e9, body)


@contextmanager
def opened(path: Path) -> Iterator[Storage]:
    try:
        from rosbags.highlevel import AnyReader
        from rosbags.typesys import Stores, get_typestore
    except ImportError:
        raise InputError("reading bags needs an extra: pip install 'amodal[ros]'") from None
    files = _parts(path) if path.is_dir() else [path]
    # A recorder that was killed leaves no metadata. Before Iron, bags held no message definitions.
    paths = [path] if (path / "metadata.yaml").is_file() else files
    with _storage_errors(files):
        reader = AnyReader(paths, default_typestore=get_typestore(Stores.ROS2_HUMBLE))
        reader.open()
    try:
        yield Storage(reader, files)
    finally:
        reader.close()


@contextmanager
def _storage_errors(files: list[Path]) -> Iterator[None]:
    try:
        with library_errors("as a bag"):
            yield
    except InputError as error:
        if "Profile is not ros2" in str(error):
            raise InputError("only MCAP files of ROS 2 messages are read") from None
        repair = REPAIRS.get(files[0].suffix)
        advice = f"; if the recording was cut off, {repair} may save the rest" if repair else ""
        raise InputError(f"{error}{advice}") from error.__cause__


def seconds(header: Any) -> float:
    return float(header.stamp.sec + header.stamp.nanosec / 1e9)


def frame_of(body: Any) -> str:
    """Older bags begin the names of frames with a slash, which tf2 ignores."""
    return str(body.header.frame_id).lstrip("/")
