from huggingface_hub import constants

from resight.networks.hub_client import set_up_hub_client


def test_a_timeout_that_means_never_is_cut_to_one_that_a_socket_accepts(monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", 10**9)
    monkeypatch.setattr(constants, "HF_HUB_DOWNLOAD_TIMEOUT", 300)
    set_up_hub_client()
    assert 3600 < constants.HF_HUB_ETAG_TIMEOUT < 2**31 / 1000
    assert constants.HF_HUB_DOWNLOAD_TIMEOUT == 300
