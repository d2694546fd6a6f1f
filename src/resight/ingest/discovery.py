"""Sort what the user named into videos, pictures, tables and files that cannot be used."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import islice
from pathlib import Path

from PIL import Image

from resight.data.images import FORMATS, SUFFIXES, image_format
from resight.data.sequences import FRAMES_FOLDER, sequence_frames
from resight.data.walking import not_a_file, unreadable, walk
from resight.errors import ResightError, needs_extra
from resight.formats.versions import STORE_MARKER

TABLE_SUFFIXES = (".csv", ".tsv")
# Files that come with recordings and hold no pictures. Any other file that is not read is listed.
TEXT_SUFFIXES = {
    *TABLE_SUFFIXES,
    *(".txt", ".log", ".md", ".json", ".jsonl", ".xml", ".yaml", ".yml", ".toml", ".ini", ".cfg", ".inf"),
    *(".srt", ".vtt", ".smi", ".htm", ".html", ".md5", ".sha256", ".py", ".sh", ".bat"),
}
BINARY_SUFFIXES = {".exe", ".dll", ".db", ".lnk", ".npz", ".npy", ".onnx", ".wav", ".mp3", ".aac", ".flac"}
JPEG_START, PNG_START, PNG_ANIMATION = b"\xff\xd8", b"\x89PNG", b"acTL"
HEAD_BYTES = 512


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


def discover(paths: Sequence[Path], *, known: Callable[[Path], str | None] = lambda _: None) -> Found:
    """Find the videos and pictures in files and folders. Stores inside the folders are passed over.

    A video is found once, however many paths lead to it.

    Args:
        known: Gives "video" or "picture" for a file that need not be opened to tell, and otherwise None.
            Any other text makes it pass the file over.
    """
    if missing := [path for path in paths if not path.exists() and not path.is_symlink()]:
        raise ResightError(f"{missing[0]} does not exist. Check the path.")
    finder = _Finder(known)
    # Folders that are named side by side, as by `export/*`, are the subfolders of an export.
    side_by_side = len({path.resolve() for path in paths if path.is_dir()}) > 1
    for path in paths:
        if path.is_dir():
            finder.add_folder(path, (path.resolve().name,) if side_by_side else ())
        elif not path.is_file():
            finder.found.skipped.append(not_a_file(path))
        elif path.suffix.lower() in TABLE_SUFFIXES:
            finder.found.tables.append(path)
        elif finder.sort(path, named=True) == "video":
            finder.add_video(path, ())
    finder.found.skipped = list(dict.fromkeys(finder.found.skipped))
    return finder.found


class _Finder:
    """The state of one search for footage."""

    def __init__(self, known: Callable[[Path], str | None]):
        self.found, self._known = Found(), known
        self._real_videos: set[tuple[str, str]] = set()
        # Following a folder looks through it again and again, and resolving every path would be most of that.
        self._real_folder = cache(os.path.realpath)

    def add_folder(self, root: Path, above: tuple[str, ...]) -> None:
        """`above` holds the names that count as subfolders before those below `root`."""

        def subfolders_of(path: Path) -> tuple[str, ...]:
            return (*above, *path.parts[len(root.parts) :])[:-1]

        def enter(folder: Path) -> bool:
            if folder.name == FRAMES_FOLDER and sequence_frames(folder):
                self.add_video(folder.parent, subfolders_of(folder))
                return False
            return folder == root or not (folder / STORE_MARKER).exists()

        for path, fault in walk(root, enter) if enter(root) else ():
            if fault:
                self.found.skipped.append(fault)
            elif self.sort(path, named=False) == "video":
                self.add_video(path, subfolders_of(path))

    def add_video(self, path: Path, subfolders: tuple[str, ...]) -> None:
        folder, name = os.path.split(path.resolve() if path.is_symlink() or path.name in ("", "..") else path)
        if (real := (self._real_folder(folder), name)) not in self._real_videos:
            self._real_videos.add(real)
            self.found.videos.append(path)
            self.found.subfolders[path] = subfolders

    def sort(self, path: Path, named: bool) -> str | None:
        """Tell a file's kind, and list it if it is a picture or cannot be read.

        Args:
            named: Whether the user named the file itself, so that it is never passed over in silence.
        """
        kind = None
        try:
            kind = self._known(path) or self._kind(path, named)
        except ResightError as error:
            self.found.skipped.append(str(error))
        except OSError as error:
            self.found.skipped.append(unreadable(path, error))
        if kind == "picture":
            self.found.pictures.append(path)
        return kind

    def _kind(self, path: Path, named: bool) -> str | None:
        """Say "picture" or "video" by the file's content, or None for a file that holds neither."""
        suffix = path.suffix.lower()
        with path.open("rb", buffering=0) as file:
            head = file.read(HEAD_BYTES)
        # The commonest files are settled without Pillow, since a folder may hold a million.
        is_png = head.startswith(PNG_START) and PNG_ANIMATION not in head
        if is_png or (head.startswith(JPEG_START) and suffix in SUFFIXES):
            return "picture"
        if not named and (suffix in BINARY_SUFFIXES or (suffix in TEXT_SUFFIXES and b"\0" not in head)):
            return None
        if not head:
            raise ResightError(f"{path} is empty. Replace or remove it.")
        if format := image_format(path):
            return self._still_or_moving(path, format)
        try:
            return self._video_kind(path, named)
        except ResightError:
            if suffix not in SUFFIXES:
                raise
            return "picture"  # Decoding it will say what is wrong with it as a picture.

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
    try:
        from resight.video.container import UnreadableVideo, read_packets
    except ModuleNotFoundError:  # The base install reads no video.
        return False
    try:
        return len(list(islice(read_packets(path), 2))) == 2
    except UnreadableVideo:
        return False
