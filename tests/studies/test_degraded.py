import numpy as np

from resight.studies.degraded import degraded

# Each row holds its own number.
ROWS = np.broadcast_to(np.arange(100, dtype=np.uint8)[:, None, None], (100, 40, 3))


def test_an_occluder_hides_the_bottom_and_the_top_in_turn():
    pictures = [ROWS + 100, ROWS + 100]
    legs, head = (np.asarray(copy) != pictures[0] for copy in degraded(pictures, "occluded"))
    assert legs[70:].all() and not legs[:50].any()
    assert head[:30].mean() > 0.9 and not head[50:].any()


def test_a_bad_box_misses_the_bottom_and_the_top_in_turn():
    legs, head = (np.asarray(copy)[:, 0, 0] for copy in degraded([ROWS, ROWS], "badly framed"))
    assert legs[0] == 0 and 64 <= legs[-1] < 85
    assert head[-1] == 99 and 15 <= head[0] <= 35


def test_every_arm_gets_the_same_copies():
    first, second = (list(degraded([ROWS, 255 - ROWS], "occluded")) for _ in range(2))
    assert first == second
