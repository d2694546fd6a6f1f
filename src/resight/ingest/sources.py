"""What `gallery add` was pointed at: checked before the store is touched, then added."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from resight.data.images import VIDEO_SUFFIXES, find_images
from resight.errors import ResightError, first_few, needs_extra
from resight.ingest.adding import AddOptions
from resight.ingest.pictures import PictureAdder, file_content
from resight.store.selection import source_name
from resight.store.writer import Writer

if TYPE_CHECKING:
    from resight.video.detections import BoxSource
    from resight.video.detector import Detector

DETECTOR = "facebook/detr-resnet-50"


class Sources:
    def __init__(
        self, paths: Sequence[Path], boxes: str | Path | None, detector: str | None, intake: AddOptions
    ):
        self._intake, self._detector_name = intake, detector
        files: dict[str, Path] = {}
        for path in paths:
            if not path.exists():
                raise ResightError(f"{path} does not exist. Check the path.")
            for file in find_images(path, VIDEO_SUFFIXES) if path.is_dir() else [path]:
                files.setdefault(source_name(file), file)
        if not files:
            raise ResightError(
                f"There are no pictures or videos in: {', '.join(map(str, paths))}. Check the path."
            )
        self._videos = [file for file in files.values() if file.suffix.lower() in VIDEO_SUFFIXES]
        self._pictures = [file for file in files.values() if file.suffix.lower() not in VIDEO_SUFFIXES]
        if boxes is not None and (len(self._videos) != 1 or detector):
            raise ResightError(
                "--boxes gives the tracks of one video. Add one video with it, and no --detector."
            )
        if intake.start and intake.camera and len(self._videos) > 1:
            raise ResightError("One camera's videos cannot all begin at one --start. Add them one at a time.")
        self._box_file, self._method = None, detector or ""
        if self._videos:
            with needs_extra("video", "Adding a video"):
                from resight.video.mot import BoxFile
            if boxes is not None:
                self._box_file, self._method = (
                    BoxFile(Path(boxes), self._videos[0]),
                    file_content(Path(boxes)),
                )

    def add_to(self, writer: Writer) -> None:
        """Unreadable files are skipped and listed, unless nothing else is left."""
        if self._pictures:
            PictureAdder(writer, self._intake).add(self._pictures)
        if self._videos:
            self._add_videos(writer)
        skipped = self._intake.tally.skipped
        if len(skipped) == len(self._pictures) + len(self._videos):
            raise ResightError(f"None of the files can be read:{first_few(skipped)}")

    def _add_videos(self, writer: Writer) -> None:
        from resight.ingest.footage import add_video, follow_moves
        from resight.video.frames import UnreadableVideo

        follow_moves(writer, self._videos)
        for video in self._videos:
            try:
                add_video(writer, self._intake, video, self._method, self._finder)
            except UnreadableVideo as error:
                self._intake.skip(error)

    def _finder(self) -> "BoxSource":
        if self._box_file:
            return self._box_file
        detector = self._detector
        from resight.video.detector import DetectedTracks

        return DetectedTracks(detector)

    @cached_property
    def _detector(self) -> "Detector":
        with needs_extra("video", "Detecting people"):
            from resight.video.detector import Detector
        return Detector(self._detector_name or DETECTOR)
