"""Run the detector only where a video has changed since it last looked there."""

import math

import numpy as np
from scipy import ndimage

from resight.arrays import BoolArray, FloatArray, IntArray
from resight.video.detections import Boxes, Look, areas, centred_in, heights, intersections, reaches_edge
from resight.video.detector import CONFIDENT, FINEST_LINES, Detector, scale_for
from resight.video.frames import Frame

# Frames are compared by the mean colours of cells of this many pixels a side, which averages out noise.
CELL = 8
# A cell has changed if a channel has by this much of 255. A change of fewer cells is no person.
CHANGE, FEWEST_CELLS = 12, 4
# The surroundings that the detector sees around a change or a person: a share of its height, and pixels.
MARGIN, LEAST_MARGIN = 0.12, 12
# If more than this share of the frame is to be looked at, the camera has probably moved.
MOST_OF_THE_FRAME = 0.6
# Outside a fine scan, a large region is seen as if the frame had this many lines, or in as much more
# detail as keeps the shortest person in view this many pixels tall.
USUAL_LINES, SMALLEST_SEEN = 432, 32
# In looks: how often a moving camera's view is scanned finely, and a fixed one's is checked as a whole.
SCAN_EVERY, CHECK_EVERY = 10, 120
# A place that keeps changing with nobody there, such as a clock or a bush, is restless. Its count of
# false alarms shrinks by this factor at each look.
RESTLESS_AFTER, CALMING = 2.5, 0.98
# A change that stays within such a place, and under this share of the frame, waits up to this long.
RESTLESS_SHARE, RESTLESS_SECONDS = 0.03, 5.0


class ChangeWatcher:
    """One video's view as the detector last saw it, with the people that it found there."""

    def __init__(self, detector: Detector):
        self._detector = detector
        self._reference: IntArray = np.empty((0, 0, 3), np.int16)
        self._false_alarms: FloatArray = np.empty((0, 0))
        self._known = Boxes.join([])
        self._looks = self._scanned = self._checked = 0
        self._changed_since_check, self._restless_seen = False, 0.0
        self._owes_scan, self._settled = False, -SCAN_EVERY

    def look(self, frame: Frame) -> Look:
        self._looks += 1
        cells = frame.thumbnail(CELL).astype(np.int16)
        if cells.shape != self._reference.shape:
            return self._start_afresh(frame, cells, finely=True)
        self._false_alarms *= CALMING
        changed = abs(cells - self._reference).max(axis=2) > CHANGE
        regions = self._regions(self._changes(changed, frame.seconds), frame.size)
        if areas(regions).sum() > MOST_OF_THE_FRAME * math.prod(frame.size):
            return self._start_afresh(frame, cells, finely=self._looks - self._scanned >= SCAN_EVERY)
        if self._owes_scan and self._looks - self._settled >= SCAN_EVERY:
            # The view has settled after a fade or a pan, and small people in it may never move.
            self._settled = self._looks
            return self._start_afresh(frame, cells, finely=True)
        if not len(regions):
            is_due = self._changed_since_check and self._looks - self._checked >= CHECK_EVERY
            return self._remember(self._known, self._overlooked(frame) if is_due else Boxes.join([]))
        found, regions = self._detect_in(frame, regions)
        seen = _covered(regions, changed.shape)
        self._reference[seen], self._changed_since_check = cells[seen], True
        empty = intersections(regions, found.corners).sum(axis=1) == 0
        self._false_alarms += _covered(regions[empty], changed.shape)
        return self._remember(self._known.take(~centred_in(self._known.corners, regions)), found)

    def _remember(self, still: Boxes, found: Boxes) -> Look:
        self._known = Boxes.join([still, found])
        return Look(self._known, np.arange(len(self._known.scores)) >= len(still.scores))

    def _start_afresh(self, frame: Frame, cells: IntArray, finely: bool) -> Look:
        """Look at the whole of a view that is new."""
        finest = scale_for(frame.size, FINEST_LINES)
        scale = finest if finely else self._scale(frame.size)
        found, self._owes_scan = self._detector.detect(frame.image(), scale=scale), scale < finest
        self._reference, self._false_alarms = cells, np.zeros(cells.shape[:2])
        self._checked, self._changed_since_check = self._looks, False
        if finely:
            self._scanned = self._looks
        return self._remember(Boxes.join([]), found)._replace(steady=False)

    def _overlooked(self, frame: Frame) -> Boxes:
        """People whom the detector missed as they came to rest, and who cause no further change."""
        self._checked, self._changed_since_check = self._looks, False
        found = self._detector.detect(frame.image(), scale=self._scale(frame.size))
        known = self._known.corners[self._known.scores >= CONFIDENT]
        return found.take((found.scores >= CONFIDENT) & ~centred_in(found.corners, known))

    def _changes(self, changed: BoolArray, seconds: float) -> FloatArray:
        """The corners, in pixels, of each group of changed cells that is worth a look."""
        if changed.sum() < FEWEST_CELLS:
            return np.empty((0, 4))
        restless = (self._false_alarms >= RESTLESS_AFTER) & ~_covered(self._known.corners, changed.shape)
        if seconds - self._restless_seen >= RESTLESS_SECONDS:
            self._restless_seen, restless = seconds, np.zeros_like(restless)
        groups, _ = ndimage.label(ndimage.maximum_filter(changed, 3))
        groups[~changed] = 0
        sizes = np.bincount(groups[changed])
        unexpected = np.bincount(groups[changed & ~restless], minlength=len(sizes))
        telling = (unexpected >= FEWEST_CELLS) | (sizes > RESTLESS_SHARE * changed.size)
        extents = ndimage.find_objects(groups)
        spans = (extents[number - 1] for number in np.flatnonzero(telling))
        corners = np.array([[x.start, y.start, x.stop, y.stop] for y, x in spans], float)
        return np.reshape(CELL * corners, (-1, 4))

    def _regions(self, changes: FloatArray, size: tuple[int, int]) -> FloatArray:
        """Separate regions that hold the changes, their surroundings, and the whole of anyone they touch."""
        regions, waiting = _merged(_with_margin(changes, size)), self._known.corners
        while (touched := intersections(regions, waiting).any(axis=0)).any():
            regions = _merged(np.vstack([regions, _with_margin(waiting[touched], size)]))
            waiting = waiting[~touched]
        return regions

    def _detect_in(self, frame: Frame, regions: FloatArray) -> tuple[Boxes, FloatArray]:
        """The people in the regions, and the regions, which are widened if they cut through someone."""
        image, scale = frame.image(), self._scale(frame.size)
        found = self._detector.detect(image, regions, scale)
        sure = found.corners[found.scores >= CONFIDENT]
        cut = np.zeros(len(sure), bool)
        for region in regions:
            cut |= centred_in(sure, region[None]) & reaches_edge(sure, region, frame.size, margin=2)
        if not cut.any():
            return found, regions
        wider = sure[cut] + heights(sure[cut])[:, None] * [-0.25, -0.75, 0.25, 0.75]
        regions = self._regions(np.vstack([regions, wider]), frame.size)
        return self._detector.detect(image, regions, scale), regions

    def _scale(self, size: tuple[int, int]) -> float:
        people = self._known.corners[self._known.scores >= CONFIDENT]
        needed = SMALLEST_SEEN / heights(people).min(initial=np.inf)
        return float(np.clip(needed, scale_for(size, USUAL_LINES), scale_for(size, FINEST_LINES)))


def _with_margin(boxes: FloatArray, size: tuple[int, int]) -> FloatArray:
    margins = np.maximum(MARGIN * heights(boxes), LEAST_MARGIN)[:, None]
    return np.asarray((boxes + margins * [-1, -1, 1, 1]).round().clip(0, size * 2))


def _merged(boxes: FloatArray) -> FloatArray:
    """Replace boxes that overlap by the box around them, until none do."""
    separate = np.empty((0, 4))
    for box in boxes:
        while (touched := intersections(separate, box[None])[:, 0] > 0).any():
            group = np.vstack([separate[touched], box])
            box = np.concatenate([group[:, :2].min(axis=0), group[:, 2:].max(axis=0)])
            separate = separate[~touched]
        separate = np.vstack([separate, box])
    return separate


def _covered(boxes: FloatArray, shape: tuple[int, ...]) -> BoolArray:
    """The cells under any of the boxes."""
    mask = np.zeros(shape, bool)
    for left, top, right, bottom in boxes / CELL:
        mask[int(top) : int(np.ceil(bottom)), int(left) : int(np.ceil(right))] = True
    return mask
