"""Know again what a store has seen before: files, the tracks in them, and what was removed."""

from resight.ingest.recognition.files import recording_path as recording_path
