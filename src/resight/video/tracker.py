"""Link detections into tracks, by where each person is expected and by what they look like.

Motion, size and appearance each give a log-likelihood ratio that a box shows a track's person, and the
assignment with the highest sum is taken. The longer a person is unseen, the less motion has to say.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment

from resight.arrays import FloatArray
from resight.video.detections import Boxes, Detections, Look, centres, heights
from resight.video.detector import CONFIDENT

Embed = Callable[[FloatArray], FloatArray]

# The constant-velocity Kalman filter, in a person's heights and seconds: the standard deviations of a
# box's centre, of a newcomer's speed, and of the change in speed over a second.
BOX_NOISE, FIRST_SPEED, ACCELERATION = 0.08, 1.1, 0.3
# The standard deviation of the log of a box's height, and its growth in a second.
SIZE_NOISE, SIZE_DRIFT = 0.1, 0.05
# A stranger is taken to appear anywhere within about this many heights of a track.
STRANGER_SPREAD = 2.5
# The odds that a person is still about fall with this power of the time since they were seen.
FADING = 1.2
# Appearance speaks for a link above this cosine similarity of the linking model's vectors, with this weight.
ALIKE, APPEARANCE_WEIGHT = 0.55, 20.0
# The weight of a new vector in a track's running mean.
APPEARANCE_UPDATE = 0.2
# Under a steady camera, a box is not embedded if motion gives one track this much evidence, this much more
# than any other pair, and that track has this many vectors, the last no older than this many seconds.
PLAIN, CLEAR_LEAD, ENOUGH_VECTORS, REFRESH_SECONDS = 1.0, 2.0, 3, 8.0
# In seconds: how long a track waits for someone who has vanished, and how soon they must have been about
# to cross the frame's edge to count as gone.
PATIENCE, LEAVING_SECONDS = 5.0, 1.0
# A track's first box often shows someone who is only partly in view, so its score is multiplied by this.
FIRST_BOX = 0.5
# In seconds. Even two looks in a row, in time-lapse footage, are not linked across more than this.
LONGEST_GAP = 60.0


class Motion:
    """A Kalman filter of one person's position and velocity. Both axes share one covariance."""

    def __init__(self, seconds: float, box: FloatArray):
        self.seconds, self.box, self.height = seconds, box, float(heights(box))
        self._state = np.array([centres(box), [0.0, 0.0]])
        self._covariance = np.diag([BOX_NOISE**2, FIRST_SPEED**2])

    def update(self, seconds: float, box: FloatArray) -> None:
        state, covariance = self._predict(seconds)
        gain = covariance[0] / (covariance[0, 0] + BOX_NOISE**2)
        self._state = state + np.outer(gain, centres(box) - state[0])
        self._covariance = covariance - np.outer(gain, covariance[0])
        self.seconds, self.box, self.height = seconds, box, (self.height + float(heights(box))) / 2

    def position_at(self, seconds: float) -> FloatArray:
        return np.asarray(self._predict(seconds)[0][0])

    def evidence(self, seconds: float, boxes: FloatArray) -> FloatArray:
        """The log-likelihood ratio, from position and size, that each box (N, 4) is this person's.

        The errors follow Student's t, whose heavy tails let appearance overrule a sudden turn or a pan.
        """
        state, covariance = self._predict(seconds)
        variance = min(covariance[0, 0] + BOX_NOISE**2, STRANGER_SPREAD**2)
        distances = (((centres(boxes) - state[0]) / self.height) ** 2).sum(axis=1) / variance
        gap = seconds - self.seconds
        size_deviation = SIZE_NOISE + SIZE_DRIFT * gap
        resized = (np.log(heights(boxes) / self.height) / size_deviation) ** 2
        position = np.log(STRANGER_SPREAD**2 / variance) - 3 * np.log1p(distances / 4)
        return np.asarray(position - 1.5 * np.log1p(resized / 2) - FADING * np.log1p(gap))

    def _predict(self, seconds: float) -> tuple[FloatArray, FloatArray]:
        step = seconds - self.seconds
        advance = np.array([[1, step], [0, 1]])
        noise = ACCELERATION**2 * step * np.array([[step**2 / 3, step / 2], [step / 2, 1]])
        return advance @ self._state, advance @ self._covariance @ advance.T + noise


@dataclass
class Target:
    """A person, or what may be one, that the tracker follows.

    Attributes:
        score: The trust in their last box.
        vector: The running mean of the unit vectors of their crops, last updated at the second `embedded`.
        missed: How many looks in a row have not shown them.
    """

    motion: Motion
    score: float
    vector: FloatArray
    embedded: float
    vectors_seen: int = 1
    missed: int = 0

    def see(self, seconds: float, box: FloatArray, score: float, vector: FloatArray | None) -> None:
        # A box that is suddenly taller or shorter often holds two people, or half of one.
        surprise = np.log(heights(box) / self.motion.height) / SIZE_NOISE
        self.score, self.missed = float(score / (1 + surprise**2)), 0
        self.motion.update(seconds, box)
        if vector is not None:
            self.vectors_seen += 1
            mean = self.vector + max(APPEARANCE_UPDATE, 1 / self.vectors_seen) * (vector - self.vector)
            self.vector, self.embedded = mean / np.linalg.norm(mean), seconds

    def is_familiar(self, seconds: float) -> bool:
        """Whether they were seen at the last look, and their appearance is well enough known for now."""
        is_recent = seconds - self.embedded < REFRESH_SECONDS
        return not self.missed and self.vectors_seen >= ENOUGH_VECTORS and is_recent

    def is_awaited(self, seconds: float, size: tuple[int, int]) -> bool:
        """Whether a box at this second may still be this person's."""
        gap = seconds - self.motion.seconds
        if not self.missed:
            return gap <= LONGEST_GAP
        soon = self.motion.position_at(self.motion.seconds + min(gap, LEAVING_SECONDS))
        has_left = ((soon < 0) | (soon > size)).any()
        # However far apart the frames of a time-lapse are, one look may miss a person.
        patience = LONGEST_GAP if self.missed == 1 else PATIENCE
        return bool(gap <= patience and not has_left)


class Tracker:
    """The people in view in one video. It is given each look's detections, in order."""

    def __init__(self) -> None:
        self.targets: dict[int, Target] = {}
        self._count = 0

    def update(self, seconds: float, look: Look, size: tuple[int, int], embed: Embed) -> Detections:
        """The boxes that continue or start a track. A box's score is lowered if its size is a surprise.

        Args:
            size: The frame's width and height.
            embed: Gives the unit vectors of the crops in some boxes of this frame.
        """
        resting = self._resting(look.boxes.take(~look.fresh))
        self.targets = {
            n: each for n, each in self.targets.items() if n in resting or each.is_awaited(seconds, size)
        }
        free = [each for number, each in self.targets.items() if number not in resting]
        moving = look.boxes.take(look.fresh)
        links, vectors = _associate(free, seconds, moving, look.steady, embed)
        for target in self.targets.values():
            target.missed += 1
        for number, (box, score) in resting.items():
            self.targets[number].see(seconds, box, score, None)
        for row, (box, score) in enumerate(zip(*moving, strict=True)):
            if row in links:
                links[row].see(seconds, box, score, vectors.get(row))
            elif score >= CONFIDENT:
                self._count += 1
                motion = Motion(seconds, box)
                self.targets[self._count] = Target(motion, FIRST_BOX * score, vectors[row], seconds)
        seen = {number: each for number, each in self.targets.items() if not each.missed}
        boxes = np.reshape([each.motion.box for each in seen.values()], (-1, 4))
        return Detections(np.array([*seen], int), boxes, np.array([each.score for each in seen.values()]))

    def _resting(self, unchanged: Boxes) -> dict[int, tuple[FloatArray, float]]:
        """The box and score of each target that is exactly where the last look saw it."""
        by_box = {each.motion.box.tobytes(): n for n, each in self.targets.items() if not each.missed}
        rows = zip(*unchanged, strict=True)
        return {by_box[box.tobytes()]: (box, score) for box, score in rows if box.tobytes() in by_box}


def appearance_evidence(first: FloatArray, second: FloatArray) -> FloatArray:
    """The log-likelihood ratio that each of N unit vectors shows the same person as each of M."""
    return np.asarray(APPEARANCE_WEIGHT * (first @ second.T - ALIKE))


def best_pairs(evidence: FloatArray) -> list[tuple[int, int]]:
    """The one-to-one pairs of row and column with the most evidence in all, each with some of its own."""
    rows, columns = linear_sum_assignment(evidence.clip(min=0), maximize=True)
    return [
        (int(row), int(column))
        for row, column in zip(rows, columns, strict=True)
        if evidence[row, column] > 0
    ]


def _associate(
    targets: Sequence[Target], seconds: float, found: Boxes, steady: bool, embed: Embed
) -> tuple[dict[int, Target], dict[int, FloatArray]]:
    """The target of each linked box, and the vector of each box that had to be embedded, by its row."""
    evidence = np.zeros((len(targets), len(found.scores)))
    for row, target in enumerate(targets):
        evidence[row] = target.motion.evidence(seconds, found.corners)
    plain = {
        column: row
        for row, column in best_pairs(evidence)
        if steady and targets[row].is_familiar(seconds) and _is_plain(evidence, row, column)
    }
    links = {column: targets[row] for column, row in plain.items()}
    rows = [row for row in range(len(targets)) if row not in plain.values()]
    worthwhile = (found.scores >= CONFIDENT) | (evidence[rows] > 0).any(axis=0)
    columns = [int(column) for column in np.flatnonzero(worthwhile) if column not in plain]
    if not columns:
        return links, {}
    vectors = embed(found.corners[columns])
    known = np.reshape([targets[row].vector for row in rows], (len(rows), vectors.shape[1]))
    evidence = evidence[np.ix_(rows, columns)] + appearance_evidence(known, vectors)
    links |= {columns[column]: targets[rows[row]] for row, column in best_pairs(evidence)}
    return links, dict(zip(columns, vectors, strict=True))


def _is_plain(evidence: FloatArray, row: int, column: int) -> bool:
    """Whether motion alone settles that this target and this box belong together."""
    rivals = np.concatenate([np.delete(evidence[row], column), np.delete(evidence[:, column], row)])
    return bool(evidence[row, column] >= max(PLAIN, rivals.max(initial=-np.inf) + CLEAR_LEAD))
