"""Find the people in a frame, or in parts of it, with any of the networks in `detectors`."""

import hashlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from resight.arrays import BoolArray, FloatArray
from resight.data.images import Picture, decode
from resight.embedding.devices import check_device
from resight.errors import ResightError
from resight.video.detections import Boxes, areas, centred_in, heights, intersections, overlaps, reaches_edge
from resight.video.detectors.network import Network
from resight.video.detectors.sheets import Patch, pack, pixels, tile_overlap, tiles

# A weak detection can carry a track through an occlusion. Only a confident one counts by itself.
WEAK, CONFIDENT = 0.15, 0.5
# Boxes that overlap by this much are duplicates. Less will do between a tile's box and a rough one.
DUPLICATE_OVERLAP, SAME_PERSON = 0.55, 0.3
# Width and height in pixels. Smaller boxes hold too little to tell people apart by.
SMALLEST = (8, 40)
# Where it fits, a region is shown this much larger than the least scale that is asked for, and is not
# scaled down below this height, which is plenty for the person who fills it.
REGION_DETAIL, REGION_HEIGHT = 4 / 3, 192
# A region is also seen in tiles if they would show it this many times larger.
WORTH_TILING = 1.45
# A box that ends within this many of the network's pixels of a tile's edge, or this share of its own
# height, may go on beyond it.
CUT_MARGIN, CUT_SHARE = 3, 0.06
# A tile's box is a part of a larger person if this much of it lies in theirs, which is this much taller.
PART_INSIDE, PART_TALLER = 0.85, 1.3
# At this scale the shortest people are still 30 pixels tall, and no frame needs more than this many lines.
FINEST_SCALE, FINEST_LINES = 0.75, 1440


class NoDetector(ResightError):
    """The detector cannot be loaded. Unlike a fault in one file, this holds for every file."""


class Detector:
    """A person detector, as `load_detector` makes it. It keeps no state between pictures.

    Attributes:
        device, threads: As they were asked for. The model that links its boxes into tracks follows them.
    """

    def __init__(self, network: Network, device: str = "auto", threads: int | None = None):
        self._network, self.device, self.threads = network, device, threads

    def detect(
        self, picture: Picture, regions: FloatArray | None = None, scale: float | None = None
    ) -> Boxes:
        """The people in a frame, weak detections included.

        Args:
            regions: Corners (N, 4) of the parts to look at. By default, the whole frame.
            scale: The network sees no part much smaller than this. By default, small people are found too.
        """
        frame = decode(picture)
        whole = np.array([0.0, 0.0, *frame.size])
        regions = whole[None] if regions is None else regions
        scale = scale or scale_for(frame.size, FINEST_LINES)
        overviews = [self._overview(region, scale) for region in regions]
        if (regions == whole).all() or self._is_cheaper_whole(whole, overviews, scale):
            found = self._network(frame)
            found = Boxes(found.corners.clip(0, frame.size * 2), found.scores)
            found = found.take((found.scores >= WEAK) & centred_in(found.corners, regions))
        else:
            found = Boxes.join([boxes for _, boxes in self._run(frame, overviews)])
        for overview in overviews:
            if overview.scale * WORTH_TILING < scale:
                found = self._refine(found, frame, overview.corners, scale)
        sizes = found.corners[:, 2:] - found.corners[:, :2]
        return _without_duplicates(found.take(np.flatnonzero((sizes >= SMALLEST).all(axis=1))))

    def _refine(self, rough: Boxes, frame: Image.Image, region: FloatArray, scale: float) -> Boxes:
        """Look at a region again, in tiles. Their boxes replace the `rough` ones of the same people."""
        fine, cut = self._run_tiles(frame, tiles(region, scale, self._network.size))
        # Someone who is taller than the tiles' overlap may be cut by both, and needs a patch of their own.
        settled = centred_in(cut.corners, fine.corners[fine.scores >= CONFIDENT])
        cut = cut.take((cut.scores >= CONFIDENT) & ~settled)
        parts = _without_duplicates(cut).corners
        around = (parts + heights(parts)[:, None] * [-0.5, -1.5, 0.5, 1.5]).clip(0, frame.size * 2)
        patches = [Patch(each, min(scale, self._fit(each))) for each in around]
        fine = Boxes.join([fine, self._run_tiles(frame, patches)[0]])
        fine = fine.take(~_is_part(fine.corners, rough.corners[rough.scores >= CONFIDENT]))
        shared = overlaps(rough.corners, fine.corners[fine.scores >= CONFIDENT]).max(axis=1, initial=0)
        # Rough boxes of small people can miss them altogether, but some tile holds such a person whole.
        small = heights(rough.corners) * scale < tile_overlap(self._network.size) - 4 * CUT_MARGIN
        replaced = (shared > SAME_PERSON) | (small & centred_in(rough.corners, region[None]))
        return Boxes.join([rough.take(~replaced), fine])

    def _run_tiles(self, frame: Image.Image, patches: list[Patch]) -> tuple[Boxes, Boxes]:
        """The boxes that lie whole within their patches, and those that a patch's edge cuts."""
        whole, cut = [], []
        for patch, boxes in self._run(frame, patches):
            margins = np.maximum(CUT_MARGIN / patch.scale, CUT_SHARE * heights(boxes.corners))
            is_cut = reaches_edge(boxes.corners, patch.corners, frame.size, margins[:, None])
            whole.append(boxes.take(~is_cut))
            cut.append(boxes.take(is_cut))
        return Boxes.join(whole), Boxes.join(cut)

    def _fit(self, region: FloatArray) -> float:
        """The largest scale, up to 1, at which the network takes the whole of `region`."""
        return float(min(1, *(self._network.size / (region[2:] - region[:2]))))

    def _overview(self, region: FloatArray, scale: float) -> Patch:
        wanted = max(REGION_DETAIL * scale, REGION_HEIGHT / float(heights(region)))
        return Patch(region, min(self._fit(region), wanted))

    def _is_cheaper_whole(self, whole: FloatArray, overviews: list[Patch], scale: float) -> bool:
        """Whether one pass over the frame shows enough detail, for no more pixels than its regions take."""
        frame = Patch(whole, self._fit(whole))
        cost, regions_cost = (pixels(pack(each, self._network)) for each in ([frame], overviews))
        return frame.scale * WORTH_TILING >= scale and cost <= regions_cost

    def _run(self, frame: Image.Image, patches: list[Patch]) -> Iterator[tuple[Patch, Boxes]]:
        for sheet in pack(patches, self._network):
            found = self._network(sheet.draw(frame))
            yield from sheet.to_frame(found.take(found.scores >= WEAK))


DetectorSource = Detector | str | Path | None


def load_detector(
    source: DetectorSource = None, *, device: str = "auto", threads: int | None = None
) -> Detector:
    """Open a `.onnx` file, or a Transformers detector by its name or folder; by default, DETR in int8.

    Args:
        device, threads: As for `resight.load`. `auto` takes a GPU if there is one.
    """
    check_device(device, threads)
    if isinstance(source, Detector):
        return source
    # The runtimes are imported here, so that a search of crops does not wait for them.
    from resight.video.detectors.opening import open_network

    try:
        return Detector(open_network(source, device, threads), device, threads)
    except (ResightError, OSError) as error:
        raise NoDetector(str(error)) from error


def detector_identity(source: DetectorSource) -> str:
    """Text that changes when the detector does, found without loading it. Empty unless one is named."""
    if source is None or isinstance(source, Detector):
        return ""
    if not Path(source).is_file():
        return str(source)
    with Path(source).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def scale_for(size: tuple[int, int], lines: int) -> float:
    """The scale that leaves a frame's shorter side this many pixels, up to the finest that is of use."""
    return min(FINEST_SCALE, lines / min(size))


def _is_part(boxes: FloatArray, people: FloatArray) -> BoolArray:
    """Whether each box shows only a part, such as the legs, of one of the `people`."""
    inside = intersections(boxes, people) >= PART_INSIDE * areas(boxes)[:, None]
    return np.asarray((inside & (heights(people) >= PART_TALLER * heights(boxes)[:, None])).any(axis=1))


def _without_duplicates(found: Boxes) -> Boxes:
    """Non-maximum suppression: of boxes that overlap much, only the most confident stays."""
    waiting, kept = np.argsort(-found.scores, kind="stable"), []
    while len(waiting):
        best, waiting = waiting[0], waiting[1:]
        kept.append(best)
        waiting = waiting[overlaps(found.corners[[best]], found.corners[waiting])[0] < DUPLICATE_OVERLAP]
    return found.take(np.array(kept, dtype=int))
