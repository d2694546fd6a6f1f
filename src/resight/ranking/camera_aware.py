"""Camera-aware Jaccard re-ranking (Chen et al., 2024).

Pictures from one camera look alike whoever is in them, and crowd out the true matches from other cameras.
Ranking the two kinds of neighbour apart gives each its own places.
"""

import numpy as np

from resight.arrays import TextArray
from resight.ranking.distances import Space
from resight.ranking.neighbours import smallest
from resight.ranking.reciprocal import JaccardRanking, adjacency, reciprocal

SAME_CAMERA, OTHER_CAMERAS, AVERAGED, BLEND = 6, 21, 3, 0.3


def camera_aware(space: Space, cameras: TextArray) -> JaccardRanking:
    """Re-rank over all of `space`, given each item's camera."""
    items = np.arange(len(space))
    # A list that is short of neighbours ends in -1.
    same, other = (np.full((len(space), count), -1) for count in (SAME_CAMERA, OTHER_CAMERAS))
    largest = np.empty(len(space), dtype=np.float32)
    for camera in np.unique(cameras):
        members = np.flatnonzero(cameras == camera)
        outsiders = min(len(space) - len(members), OTHER_CAMERAS)
        for rows, block in space.blocks(members, items):
            largest[rows] = block.max(axis=1)
            block[np.arange(len(rows)), rows] = -1
            same[rows, : len(members)] = members[smallest(block.take(members, axis=1), SAME_CAMERA)]
            if outsiders:
                block[:, members] = np.inf
                other[rows, :outsiders] = smallest(block, outsiders)
    sets = reciprocal(adjacency(np.hstack([same, other])))
    similar = adjacency(np.hstack([same[:, :AVERAGED], other[:, :AVERAGED]]))
    return JaccardRanking(space, sets, similar, largest, BLEND)
