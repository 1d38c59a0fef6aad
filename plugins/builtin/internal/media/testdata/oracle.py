"""Usage: oracle.py FILE...

Decodes each file from its start with PyAV, and prints its frames' times and checksums as JSON.
"""

import json
import sys
import zlib

import av


def checksum(frame: av.VideoFrame) -> int:
    planes = list(frame.planes)[:3]
    if frame.format.is_rgb:  # FFmpeg stores green, blue, red.
        planes = [planes[2], planes[0], planes[1]]
    sample = (frame.format.components[0].bits + 7) // 8
    total = 0
    for plane in planes:
        data = memoryview(plane)
        for row in range(plane.height):
            start = row * plane.line_size
            total = zlib.crc32(data[start : start + plane.width * sample], total)
    return total


def frames(path: str) -> list[dict[str, float | None]]:
    found = []
    with av.open(path) as container:
        stream = container.streams.video[0]
        stream.thread_count = 1
        for packet in container.demux(stream):
            try:
                found += [{"time": frame.time, "sum": checksum(frame)} for frame in packet.decode()]
            except av.InvalidDataError:
                if found:  # A stream may start with packets that need what was cut off.
                    raise
    return found


json.dump({path: frames(path) for path in sys.argv[1:]}, sys.stdout)
