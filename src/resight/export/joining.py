"""Make one model of two trained ones."""

from pathlib import Path

from resight.errors import ResightError
from resight.formats.model_info import ModelInfo, with_sources
from resight.networks.joined import JoinedNetwork
from resight.networks.network import Network
from resight.networks.settings import NetworkSettings
from resight.networks.weights import fingerprint, read_network, stored_settings


def join(network: Network, info: ModelInfo, source: Path, other: Path) -> tuple[Network, ModelInfo]:
    """The network that was read from `source`, joined with the one in `other`. It takes the first's input."""
    other_network, other_info = read_network(other)
    if (info.mean, info.std) != (other_info.mean, other_info.std):
        raise ResightError(
            f"{source} and {other} normalise their pixels differently, so they cannot share an input. "
            "Join models whose backbones have the same mean and standard deviation."
        )
    members = stored_settings(info, source), stored_settings(other_info, other)
    settings = NetworkSettings(kind="joined", size=info.size, members=members)
    joined = JoinedNetwork([network, other_network], members).eval()
    terms = " ".join(dict.fromkeys(filter(None, (each.training.get("terms") for each in (info, other_info)))))
    return joined, ModelInfo(
        fingerprint=fingerprint(joined, settings),
        size=settings.size,
        parts=joined.parts,
        mean=info.mean,
        std=info.std,
        recipe={"network": settings.model_dump(mode="json", exclude_none=True)},
        training=with_sources(
            {"data": "two joined models", "terms": terms}, [], first=info, second=other_info
        ),
    )
