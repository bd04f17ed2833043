"""Which topic of a bag to read, and in which fixed frame."""

import re

from amodal.errors import InputError
from amodal.scan.recordings.ros import images
from amodal.scan.recordings.ros.camera import IMAGES, camera_info, color_topic
from amodal.scan.recordings.ros.storage import Storage, frame_of
from amodal.scan.recordings.ros.tf import Tree, is_world

NOT_DEPTH = re.compile(r"confidence|disparity|amplitude|infra|/ir(/|_|$)")


def sensor_topics(storage: Storage, tree: Tree) -> list[str]:
    """Those of depth images and point clouds, the most useful first."""

    def usefulness(topic: str) -> tuple[int, ...]:
        frame, is_image = frame_of(storage.first(topic)), storage.kinds[topic] in IMAGES
        return (
            not (is_image and NOT_DEPTH.search(topic)),
            not is_image or camera_info(storage, topic) is not None,
            bool(tree.moving_links(frame, tree.fixed_frame(frame))),
            frame in tree.links or is_world(frame),
            is_image,
            is_image and color_topic(storage, frame) is not None,
            storage.counts[topic],
        )

    depths = [
        name for name in storage.topics(*IMAGES) if images.is_depth(name, storage.first(name))
    ]
    return sorted([*depths, *storage.topics("PointCloud2")], key=usefulness, reverse=True)


def choose_topic(storage: Storage, usable: list[str], given: str | None) -> str:
    if not usable:
        held = ", ".join(f"{name} ({kind})" for name, kind in storage.kinds.items())
        raise InputError(
            f"it has no topic of depth images or PointCloud2; it holds {held[:500] or 'nothing'}"
        )
    if given is None:
        return usable[0]
    if named := [name for name in usable if name.lstrip("/") == given.lstrip("/")]:
        return named[0]
    raise InputError(
        f"it has no topic {given} of depth images or PointCloud2; give one of {', '.join(usable)}"
    )


def choose_fixed_frame(tree: Tree, topic: str, frame: str, given: str | None) -> str:
    if given is None:
        if frame not in tree.links and not is_world(frame):
            raise no_poses(topic, frame, f"no tf places its frame {frame!r}")
        return tree.fixed_frame(frame)
    if tree.path(frame, given.lstrip("/")) is None:
        raise InputError(
            f"no tf leads from {given!r} to {topic}; --fixed-frame can be "
            f"{', '.join(tree.ancestry(frame))}"
        )
    return given.lstrip("/")


def no_poses(topic: str, frame: str, cause: str) -> InputError:
    return InputError(
        f"{topic} has no poses: {cause}. Record /tf and /tf_static with odometry or SLAM running, "
        f"or, if the sensor stood still, give --fixed-frame {frame!r}"
    )
