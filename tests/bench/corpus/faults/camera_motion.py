# /// script
# [tool.scoreboard]
# answer = ['listeners|watch_frame', 'grows|growing|leak']
# ///
"""Every frame stays in memory until the program ends.

Cause: watch_frame adds a callback to Events.listeners and never removes it, and each callback holds
its frame. The larger array in calibrate is a decoy, as it is freed at once.
"""

import numpy as np

FRAMES = 950


class Events:
    def __init__(self):
        self.listeners = []


def calibrate(rng):
    return float(rng.random(35_000_000).mean())


def watch_frame(events, rng):
    frame = rng.integers(0, 256, (540, 800), dtype=np.uint8)
    events.listeners.append(lambda path: np.save(path, frame))
    return frame


def motion_score(frame, previous):
    change = np.abs(frame.astype(np.float32) - previous)
    return float(np.percentile(change[::2], 95))


def main():
    rng = np.random.default_rng(4)
    events = Events()
    level = calibrate(rng)
    previous, highest = watch_frame(events, rng), 0.0
    for _ in range(FRAMES):
        frame = watch_frame(events, rng)
        highest = max(highest, motion_score(frame, previous))
        previous = frame
    print(level, highest)


if __name__ == "__main__":
    main()
