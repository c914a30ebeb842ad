"""Files from the model hub, at a pinned revision."""

from avedge.errors import AvedgeError


def hub_file(repository: str, name: str, revision: str, what: str, size_mb: int) -> str:
    """Its path in the hub's cache. `what` and `size_mb` are for the error."""
    import huggingface_hub as hub

    if isinstance(path := hub.try_to_load_from_cache(repository, name, revision=revision), str):
        return path
    try:
        # One request that fails at once with no network: the download itself would retry for half a minute.
        # A token would tell the hub who the user is, and a public model needs none.
        url = hub.hf_hub_url(repository, name, revision=revision)
        hub.get_hf_file_metadata(url, token=False, timeout=hub.constants.HF_HUB_ETAG_TIMEOUT)
        return str(hub.hf_hub_download(repository, name, revision=revision, token=False))
    except Exception as error:  # the hub's client raises its own, its transport's and the system's
        raise AvedgeError(
            f"cannot download {what} {repository} from huggingface.co ({type(error).__name__}): connect"
            f" once ({size_mb} MB), or give --voice builtin, which is a little less accurate"
        ) from None
