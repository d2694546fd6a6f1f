"""Resight beside its peers, on the same work in the same run. See docs/benchmarks.md."""

import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
