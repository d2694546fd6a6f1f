"""Keep the Hugging Face client from reporting usage to its maker."""

from huggingface_hub import constants


def disable_hub_telemetry() -> None:
    """The client reads its environment variable only as it is imported, which a caller may have done."""
    constants.HF_HUB_DISABLE_TELEMETRY = True
