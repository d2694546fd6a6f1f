"""A Ray cluster of two one-core nodes on loopback. The second claims to have a GPU."""

import os
import tempfile
from contextlib import contextmanager
from unittest.mock import patch

from ray.cluster_utils import Cluster

from resight.cluster.instance import CONFIG, without_contacts, without_dashboard

# With a token in the environment, Ray writes none into the user's home folder.
TOKEN = {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": "0123456789abcdef" * 2}


@contextmanager
def two_nodes():
    with tempfile.TemporaryDirectory(dir="/tmp") as folder, patch.dict(os.environ, TOKEN, RAY_TMPDIR=folder):
        cluster = Cluster()
        try:
            with without_contacts(), without_dashboard():
                # Workers that start before they are asked for would only cost time.
                config = CONFIG | {
                    "enable_worker_prestart": False,
                    "prestart_worker_first_driver": False,
                }
                config |= {"health_check_period_ms": 1000, "health_check_failure_threshold": 3}
                cluster.add_node(resources={"TPU": 0}, _system_config=config)
                cluster.add_node(resources={"TPU": 0}, num_gpus=1)
            yield cluster
        finally:
            cluster.shutdown()
