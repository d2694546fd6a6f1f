"""Frames and tracks from a camera's RTSP stream."""
