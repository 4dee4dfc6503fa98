"""Fetches safetensors weights from Hugging Face. Ollama pulls GGUF repositories itself."""

import logging
import sys
from fnmatch import fnmatch
from pathlib import Path

from gate.errors import BadInput, GateError, Outage
from gate.ollama.sources import Repository
from gate.ollama.weights import MODEL_FILES


def files_to_convert(repository: Repository) -> list[str] | None:
    """The files that make up the model, or None where the repository offers GGUF."""
    from huggingface_hub import list_repo_files

    try:
        names = list_repo_files(repository.id)
    except Exception as error:
        raise _failure(repository, error) from error
    if any(name.endswith(".gguf") for name in names):
        return None
    wanted = [name for name in names if "/" not in name and any(fnmatch(name, p) for p in MODEL_FILES)]
    if not any(name.endswith(".safetensors") for name in wanted):
        raise BadInput(f"{repository} has no GGUF or safetensors weights. Choose a repository that does.")
    return wanted


def download(repository: Repository, names: list[str], folder: Path) -> None:
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils.tqdm import disable_progress_bars

    if not sys.stderr.isatty():
        disable_progress_bars()
    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    try:
        snapshot_download(repository.id, allow_patterns=names, local_dir=folder)
    except Exception as error:
        raise _failure(repository, error) from error
    # Offline, the library returns whatever an earlier attempt left in the folder.
    if missing := [name for name in names if not (folder / name).is_file()]:
        raise Outage(f"The download of {repository} stopped before {missing[0]}. Run again to resume it.")


def _failure(repository: Repository, error: Exception) -> GateError:
    """The library lets through the exceptions of whichever HTTP client its version uses."""
    from huggingface_hub.errors import HFValidationError, RepositoryNotFoundError

    if isinstance(error, RepositoryNotFoundError | HFValidationError):
        return BadInput(
            f"Hugging Face has no model {repository.id} that you can read. "
            "Check the name, and set HF_TOKEN if the model is private or gated."
        )
    return Outage(f"Could not fetch {repository}: {error}\nCheck the network and disk space, then run again.")
