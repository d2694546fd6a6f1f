"""The settings under which the Hugging Face client downloads a backbone or a detector."""

from huggingface_hub import constants

# In seconds. The client's sockets overflow on a timeout of 25 days or more, which is how some say "never".
LONGEST_TIMEOUT = 24 * 60 * 60


def set_up_hub_client() -> None:
    """Keep the client from reporting usage to its maker, and its timeouts within what it can wait for."""
    # It reads its environment variables only as it is imported, which a caller may have done.
    constants.HF_HUB_DISABLE_TELEMETRY = True
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, LONGEST_TIMEOUT)
    constants.HF_HUB_DOWNLOAD_TIMEOUT = min(constants.HF_HUB_DOWNLOAD_TIMEOUT, LONGEST_TIMEOUT)
