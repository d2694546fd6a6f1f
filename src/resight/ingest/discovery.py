"""Sort what the user named into videos, pictures, tables and files that cannot be used."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from PIL import Image

from resight.data.images import FORMATS, SUFFIXES, image_format, not_a_file, unreadable, walk
from resight.data.sequences import FRAMES_FOLDER, sequence_frames
from resight.errors import ResightError, needs_extra

TABLE_SUFFIXES = (".csv", ".tsv")
# Files that come with recordings and hold no pictures. Any other file that is not read is listed.
TEXT_SUFFIXES = {
    *TABLE_SUFFIXES,
    *(".txt", ".log", ".md", ".json", ".jsonl", ".xml", ".yaml", ".yml", ".toml", ".ini", ".cfg", ".inf"),
    *(".srt", ".vtt", ".smi", ".htm", ".html", ".md5", ".sha256", ".py", ".sh", ".bat"),
}
PROGRAM_SUFFIXES = {".exe", ".dll", ".db", ".lnk"}


@dataclass
class Found:
    """What was found in the paths that a user named.

    Attributes:
        videos: Files, and sequence folders.
        tables: CSV files that were named themselves. Those inside folders are passed over.
        skipped: A message for each file that might hold people and is not read, or not read whole.
        subfolders: For each video, the names of the folders between the one that was named and the video.
    """

    videos: list[Path] = field(default_factory=list)
    pictures: list[Path] = field(default_factory=list)
    tables: list[Path] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    subfolders: dict[Path, tuple[str, ...]] = field(default_factory=dict)


def discover(
    paths: Sequence[Path],
    *,
    exclude: Callable[[Path], bool] = lambda _: False,
    known: Callable[[Path], str | None] = lambda _: None,
) -> Found:
    """Find the videos and pictures in files and folders. Each is found once, however often it is named.

    Args:
        exclude: Says whether to pass over a subfolder, such as a store.
        known: Gives "video" or "picture" for a file that need not be opened to tell, and otherwise None.
    """
    if missing := [path for path in paths if not path.exists() and not path.is_symlink()]:
        raise ResightError(f"{missing[0]} does not exist. Check the path.")
    finder = _Finder(exclude, known)
    # Folders that are named side by side, as by `export/*`, are the subfolders of an export.
    side_by_side = len({path.resolve() for path in paths if path.is_dir()}) > 1
    for path in paths:
        if path.is_dir():
            finder.add_folder(path, (path.resolve().name,) if side_by_side else ())
        elif not path.is_file():
            finder.found.skipped.append(not_a_file(path))
        elif path.suffix.lower() in TABLE_SUFFIXES:
            finder.found.tables.append(path)
        else:
            finder.add_file(path, None)
    return finder.found


class _Finder:
    """The state of one search for footage."""

    def __init__(self, exclude: Callable[[Path], bool], known: Callable[[Path], str | None]):
        self.found = Found()
        self._exclude, self._known = exclude, known
        self._seen: set[Path] = set()
        self._real_folders: dict[Path, Path] = {}

    def add_folder(self, root: Path, above: tuple[str, ...]) -> None:
        def enter(folder: Path) -> bool:
            if sequence_frames(folder):
                # A sequence's own name is the nearest thing to its camera's.
                sequence = folder.parent if folder.name == FRAMES_FOLDER else folder
                below = folder.relative_to(root).parts
                if self._is_new(sequence):
                    self._add_video(sequence, (*above, *below))
                return False
            return folder == root or not self._exclude(folder)

        if enter(root):
            for path in walk(root, self.found.skipped, enter):
                self.add_file(path, (root, above))

    def add_file(self, path: Path, inside: tuple[Path, tuple[str, ...]] | None) -> None:
        """`inside` gives the folder that was named and the names that count above it, or None."""
        if not self._is_new(path):
            return
        try:
            kind = self._known(path) or self._kind(path, named=inside is None)
        except ResightError as error:
            self.found.skipped.append(str(error))
        except OSError as error:
            self.found.skipped.append(unreadable(path, error))
        else:
            if kind == "picture":
                self.found.pictures.append(path)
            elif kind == "video":
                self._add_video(
                    path, (*inside[1], *path.parent.relative_to(inside[0]).parts) if inside else ()
                )

    def _add_video(self, path: Path, subfolders: tuple[str, ...]) -> None:
        self.found.videos.append(path)
        self.found.subfolders[path] = subfolders

    def _is_new(self, path: Path) -> bool:
        if path.is_symlink() or path.name in ("", ".."):
            real = path.resolve()
        else:  # Resolving each file of a large folder would take longer than all the rest.
            if (folder := path.parent) not in self._real_folders:
                self._real_folders[folder] = folder.resolve()
            real = self._real_folders[folder] / path.name
        new = real not in self._seen
        self._seen.add(real)
        return new

    def _kind(self, path: Path, named: bool) -> str | None:
        """Say "picture" or "video" by the file's content, or None for a file that holds neither."""
        suffix = path.suffix.lower()
        with path.open("rb") as file:
            head = file.read(64)
        if suffix in (".jpg", ".jpeg") and head.startswith(b"\xff\xd8"):
            return "picture"
        if not head and (named or suffix not in TEXT_SUFFIXES):
            raise ResightError(f"{path} is empty. Replace or remove it.")
        if format := image_format(path):
            return self._still_or_moving(path, format)
        if not named and (suffix in PROGRAM_SUFFIXES or (suffix in TEXT_SUFFIXES and b"\0" not in head)):
            return None
        if suffix in SUFFIXES and b"\0" not in head:
            return "picture"  # Decoding it will say what is wrong.
        return self._video_kind(path, named)

    def _still_or_moving(self, path: Path, format: str) -> str:
        """Pillow opens the first frame of an animation, or of a Motion JPEG stream, as a picture."""
        if format == "JPEG":
            return "video" if _has_several_frames(path) else "picture"
        if format in ("GIF", "PNG", "WEBP", "TIFF", "AVIF") and _is_animated(path):
            if format in ("GIF", "PNG"):
                return "video"
            self.found.skipped.append(
                f"{path} holds several pictures, and only the first is read. Convert it to MP4, or split it."
            )
        return "picture"

    def _video_kind(self, path: Path, named: bool) -> str | None:
        with needs_extra("gallery", f"Reading {path}"):
            from resight.video.container import NoVideoStream, open_video, video_streams
        try:
            with open_video(path) as (container, _):
                streams = len(video_streams(container))
        except NoVideoStream:
            if named:
                raise
            return None
        if streams > 1:
            self.found.skipped.append(
                f"{path} has {streams} video streams, and only the first is read. Copy each of the others "
                "to a file of its own, as with: ffmpeg -i FILE -map 0:v:1 -c copy second.mkv"
            )
        return "video"


def _is_animated(path: Path) -> bool:
    try:
        with Image.open(path, formats=FORMATS) as image:
            return bool(getattr(image, "is_animated", False))
    except Exception:  # Decoding it will say what is wrong.
        return False


def _has_several_frames(path: Path) -> bool:
    with needs_extra("gallery", f"Reading {path}"):
        from resight.video.container import UnreadableVideo, read_packets
    try:
        # A photograph may have a preview or a depth map after it.
        return len(list(islice(read_packets(path), 4))) == 4
    except UnreadableVideo:
        return False
