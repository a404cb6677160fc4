"""The few files of a hub model that we read."""

from collections.abc import Callable, Iterable
from pathlib import Path

from zoo.errors import ZooError, first_line

WEIGHTS = ("model.safetensors", "pytorch_model.bin")
TOKENIZERS = ("tokenizer.json", "vocab.txt", "vocab.json")


def download(
    name: str,
    revision: str | None = None,
    kind: str = "backbone",
    optional: Callable[[Path], Iterable[str]] = lambda folder: ("tokenizer_config.json", "merges.txt"),
) -> tuple[Path, str]:
    """The folder in the hub's cache that has the model, and its revision. The hub is not asked for a cached one.

    `optional` names more files to fetch, once the folder has `config.json`.
    """
    import huggingface_hub
    from huggingface_hub import errors

    def has(names: tuple[str, ...]) -> bool:
        return any((folder / file).is_file() for file in names)

    try:
        cached = huggingface_hub.try_to_load_from_cache(name, "config.json", revision=revision)
        if isinstance(cached, str):
            folder = Path(cached).parent
            if has(WEIGHTS) and has(TOKENIZERS):
                return folder, folder.name
        # One request with no retries: a download would take half a minute to admit that there is no network.
        huggingface_hub.get_hf_file_metadata(huggingface_hub.hf_hub_url(name, "config.json", revision=revision))
        folder = Path(huggingface_hub.hf_hub_download(name, "config.json", revision=revision)).parent
        # The tokenizer's main file comes last, so a download that was cut short is never taken for a whole one.
        for choices in (WEIGHTS, *zip(optional(folder)), TOKENIZERS):
            for file in choices:
                try:
                    huggingface_hub.hf_hub_download(name, file, revision=revision)
                    break
                except errors.RemoteEntryNotFoundError:
                    continue
                except errors.LocalEntryNotFoundError as error:  # a mirror's 404 may lack the hub's own error code
                    if getattr(getattr(error.__cause__, "response", None), "status_code", None) != 404:
                        raise
    except ZooError:
        raise
    except errors.HFValidationError as error:
        raise ZooError(f"the {kind} {name!r} is neither a folder nor a hub name") from error
    except errors.RepositoryNotFoundError as error:
        raise ZooError(f"the {kind} {name!r} is not a folder, and the hub has no such public model") from error
    except Exception as error:  # the client raises its transport's errors as they come
        cause = first_line(error.__cause__ or error)
        raise ZooError(f"the {kind} {name!r} is not on disk, and the hub did not deliver it: {cause}") from error
    return folder, folder.name
