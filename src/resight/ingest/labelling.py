"""Choose a recording's camera and start time, from its list, the options and the file itself."""

from collections import Counter
from collections.abc import Iterable
from datetime import datetime
from pathlib import Path

from resight.errors import ResightError
from resight.ingest.labels import Labels, label_picture, label_videos
from resight.ingest.sources import AddOptions, Source, Sources
from resight.store.items import storable
from resight.store.recordings import FOR_EVER, Recording

FROM_LIST, FROM_CAMERA_OPTION, FROM_START_OPTION = "list", "--camera", "--start"
FROM_EARLIER_FILE = "earlier file of that name"


class Labeller:
    """Chooses the labels for the sources of one `add`."""

    def __init__(self, sources: Sources, options: AddOptions):
        self._sources, self._options = sources, options
        self._videos: dict[Path, Labels] = {}

    def _own(self, source: Source) -> Labels:
        """What the file's name, folder and tags say. Videos are read together, since tags may be shared."""
        sources, options = self._sources, self._options
        if source.kind != "video":
            return label_picture(source.path, options.zone)
        if source.path not in self._videos:
            unsettled = {video.path for video in sources.videos} - sources.settled - self._videos.keys()
            self._videos |= label_videos(
                sources.found, options.zone, options.camera, {source.path, *unsettled}
            )
        return self._videos[source.path]

    def for_new(self, source: Source, earlier_camera: str) -> Labels:
        """A new recording under an old name inherits the camera, but not the start time."""
        own = self._own(source)
        cameras = [*self._asked_cameras(source), (earlier_camera, FROM_EARLIER_FILE)]
        camera, camera_from = next(
            (each for each in cameras if each[0]), (storable(own.camera), own.camera_from)
        )
        start, start_from = self._start(source, own)
        return Labels(camera, start, camera_from, start_from)

    def asked_for(self, source: Source, stored: Recording) -> tuple[Labels, bool]:
        """The labels that the user gives a stored recording, and whether they replace those that it has."""
        options = self._options
        camera, camera_from, start, start_from = "", "", None, ""
        if stored.removed_until != FOR_EVER:
            if options.relabels or not stored.camera:
                camera, camera_from = next(
                    (each for each in self._asked_cameras(source) if each[0]), ("", "")
                )
            is_asked = options.start or source.start or options.zone
            if (options.relabels and options.start) or (is_asked and not stored.start):
                start, start_from = self._start(source, self._own(source))
        return Labels(camera, start, camera_from, start_from), options.relabels

    def _asked_cameras(self, source: Source) -> list[tuple[str, str]]:
        return [(source.camera, FROM_LIST), (self._options.camera, FROM_CAMERA_OPTION)]

    def _start(self, source: Source, own: Labels) -> tuple[datetime | None, str]:
        """One `--start` cannot be right for several videos, so there a video's own time comes first."""
        options = self._options
        if source.start:
            return source.start, FROM_LIST
        if options.start and not (own.start and source.kind == "video" and len(self._sources.videos) > 1):
            return options.start, FROM_START_OPTION
        return own.start and own.start.astimezone(options.zone or own.start.tzinfo), own.start_from


def refuse_one_start(cameras: Iterable[str], remedy: str) -> None:
    """Raise an error if two of the videos that would get one `--start` have the same camera."""
    for camera, count in Counter(filter(None, cameras)).items():
        if count > 1:
            raise ResightError(
                f"{count:,} videos of the camera '{camera}' cannot all begin at one --start. {remedy}"
            )
