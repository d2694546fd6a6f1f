"""Any history of a folder and its store, held against a simple model of what the store should have.

The environment variable RESIGHT_HISTORIES sets how many histories are tried, for a long run.
"""

import io
import os
import shutil
import tempfile
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import count
from pathlib import Path

from footage import person
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)
from recorder import boxes, record
from tiny import toy_model

from resight import Gallery
from resight.store.store import Store
from resight.store.writer import open_or_create

NAMES = st.sampled_from(["a.jpg", "b.jpg", "a.ts", "b.ts", "c.ts"])
CAMERAS = st.sampled_from([None, "door", "yard"])
STARTS = st.sampled_from([None, datetime(2026, 5, 4, tzinfo=UTC), datetime(2026, 5, 5, tzinfo=UTC)])
# A track's number, its lane, and its first and last frame. A video is 20, 40 or 60 frames long so far.
WALKS = [(1, 1, 1, 12), (2, 2, 5, 50), (3, 1, 30, 60)]


@dataclass
class Content:
    """A picture or a video: what its file holds, and what the store should know of it.

    Attributes:
        items: The camera and start of each stored track, or of the picture under the key None.
        ids: The id that each of those got.
    """

    number: int
    frames: int = 0
    tag: str = ""
    added_as: Path | None = None
    camera: str = ""
    start: datetime | None = None
    items: dict = field(default_factory=dict)
    ids: dict = field(default_factory=dict)
    removed: set = field(default_factory=set)
    removed_whole: bool = False

    @property
    def walks(self):
        return [
            (n, lane, first, min(last, self.frames)) for n, lane, first, last in WALKS if first <= self.frames
        ]

    def write(self, path):
        if self.frames:
            record(path, (self.number, self.number + 1), self.frames, of=60, service_name=self.tag)
        else:
            person(self.number).save(file := io.BytesIO(), "JPEG", comment=self.tag)
            path.write_bytes(file.getvalue())

    def add(self, path, camera, start, relabels, restore, inherited):
        if restore and (self.removed or self.removed_whole):
            self.removed, self.removed_whole = set(), False
        elif self.removed_whole:
            return
        if not self.added_as:
            self.camera = camera or inherited
        self.added_as = path
        for labels in (own := [self.camera, self.start], *self.items.values()):
            labels[0] = camera if camera and (relabels or not labels[0]) else labels[0]
            labels[1] = start if start and (relabels or not labels[1]) else labels[1]
        self.camera, self.start = own
        for track in [walk[0] for walk in self.walks] if self.frames else [None]:
            if track not in self.removed:
                self.items.setdefault(track, [self.camera, self.start])

    def remove(self, track, whole):
        del self.items[track], self.ids[track]
        self.removed.add(track)
        if whole or not self.frames:
            self.removed_whole, self.camera, self.start = True, "", None


class Histories(RuleBasedStateMachine):
    def __init__(self, models, scratch):
        super().__init__()
        self.root, self.models = Path(tempfile.mkdtemp(dir=scratch)), models
        self.store, self.numbers = Gallery(open_or_create(self.root / "store", models[0]).folder), count(1, 2)
        self.files, self.contents = {}, []
        (self.root / "in").mkdir()

    def teardown(self):
        shutil.rmtree(self.root)

    def stored(self):
        return [(content, track) for content in self.contents for track in content.items]

    def some_file(self, data, videos_only=False):
        paths = [path for path in sorted(self.files) if self.files[path].frames or not videos_only]
        return data.draw(st.sampled_from(paths))

    @initialize()
    def first_files(self):
        self.write_or_overwrite("a.ts")
        self.write_or_overwrite("a.jpg")

    @rule(name=NAMES)
    def write_or_overwrite(self, name):
        path = self.root / "in" / name
        self.files[path] = content = Content(next(self.numbers), frames=20 if name.endswith(".ts") else 0)
        self.contents.append(content)
        content.write(path)

    @rule(data=st.data())
    def grow(self, data):
        path = self.some_file(data, videos_only=True)
        self.files[path].frames = min(self.files[path].frames + 20, 60)
        self.files[path].write(path)

    @rule(data=st.data())
    def retag(self, data):
        path = self.some_file(data)
        self.files[path].tag += "x"
        self.files[path].write(path)

    @rule(data=st.data(), stem=st.sampled_from("abc"))
    def rename(self, data, stem):
        path = self.some_file(data)
        self.files[path.rename(path.with_stem(stem))] = self.files.pop(path)

    @rule(data=st.data(), camera=CAMERAS, start=STARTS, as_folder=st.booleans())
    def add(self, data, camera, start, as_folder):
        self._add(self.some_file(data), camera, start, as_folder, restore=False)

    @rule(data=st.data())
    def add_everything(self, data):
        for path in data.draw(st.permutations(sorted(self.files))):
            self._add(path, None, None, as_folder=True, restore=False)

    @rule(data=st.data())
    def restore(self, data):
        self._add(self.some_file(data), None, None, as_folder=False, restore=True)

    def _add(self, path, camera, start, as_folder, restore):
        content, named = self.files[path], path
        if as_folder:
            named = Path(tempfile.mkdtemp(dir=self.root))
            (named / path.name).symlink_to(path)
        tracks = boxes(self.root / "boxes.txt", *content.walks) if content.frames else None
        self.store.add(named, camera=camera, start=start, boxes=tracks, restore=restore)
        earlier = [other for other in self.contents if other.added_as == path and other is not content]
        # Which earlier file's camera a new one inherits is left open.
        inherited = ""
        if not content.added_as and not camera:
            inherited = self.store.items(limit=1)[0].camera
            assert inherited in ["", *(other.camera for other in earlier)]
        content.add(path, camera, start, not as_folder, restore, inherited)
        known = {item for other in self.contents for item in other.ids.values()}
        content.ids |= {item.track: item.id for item in self.store.items() if item.id not in known}

    @precondition(stored)
    @rule(data=st.data(), camera=st.sampled_from(["gate", "door"]), start=STARTS)
    def relabel(self, data, camera, start):
        content, track = data.draw(st.sampled_from(self.stored()))
        self.store.relabel(content.ids[track], camera=camera, start=start)
        content.items[track] = [camera, start or content.items[track][1]]
        if len(content.items) == 1:
            content.camera, content.start = camera, start or content.start

    @precondition(stored)
    @rule(data=st.data())
    def remove_item(self, data):
        content, track = data.draw(st.sampled_from(self.stored()))
        assert self.store.remove(content.ids[track]) == 1
        content.remove(track, whole=False)

    @precondition(stored)
    @rule(data=st.data())
    def remove_source(self, data):
        path = data.draw(st.sampled_from(self.stored()))[0].added_as
        doomed = [(content, track) for content, track in self.stored() if content.added_as == path]
        assert self.store.remove(source=path) == len(doomed)
        for content, track in doomed:
            content.remove(track, whole=True)

    @rule(model=st.integers(0, 1))
    def reindex(self, model):
        assert self.store.reindex(self.models[model]) == len(self.stored())

    @invariant()
    def the_store_holds_what_the_model_does(self):
        entries = [entry for batch in Store(self.store.path).entries() for entry in batch]
        found = {item.id: (item.file, item.track, item.camera, item.start) for item, *_ in entries}
        assert found == {
            content.ids.get(track): (str(content.added_as), track, *content.items[track])
            for content, track in self.stored()
        }
        assert all(len(entry.crops) == len(entry.vectors) > 0 for entry in entries)


def test_nothing_is_lost_revived_or_relabelled_unasked(toy, tmp_path):
    models, histories = [toy, toy_model(tmp_path, 4)], int(os.environ.get("RESIGHT_HISTORIES", "8"))
    limits = settings(max_examples=histories, stateful_step_count=30, suppress_health_check=list(HealthCheck))
    run_state_machine_as_test(lambda: Histories(models, tmp_path), settings=limits)
