"""Find pretrained weights, choose where they run, and load them. Only loading imports torch."""

import ctypes
import hashlib
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

from sightcheck.cache import digest, shared_cache
from sightcheck.errors import ModelUnavailableError, UsageError
from sightcheck.models.vetting import vet_model

PRECISIONS = ("float32", "bfloat16", "int8")

_WANTED = ["*.safetensors", "*.json", "*.jinja", "*.txt", "*.model"]
_UNWANTED = ["*/*"]  # subfolders hold exports, such as ONNX


def model_folder(name: str) -> Path:
    """A local folder, or a Hugging Face model's snapshot. Once that is cached, no network is used."""
    if (local := Path(name).expanduser()).is_dir():
        if not _is_whole(local):
            raise ModelUnavailableError(
                f"{name} is not a model folder: it needs config.json and safetensors."
            )
        return local
    if name.startswith((".", "/", "~")):
        raise ModelUnavailableError(f"The model folder {name} does not exist. Check the name.")

    import huggingface_hub as hub  # lazy: a cached run never imports the slow half, which downloads

    try:
        config = hub.try_to_load_from_cache(name, "config.json")
        if isinstance(config, str) and _is_whole(Path(config).parent):
            return Path(config).parent
        folder = Path(hub.snapshot_download(name, allow_patterns=_WANTED, ignore_patterns=_UNWANTED))
    except Exception as error:  # the hub client raises its HTTP library's errors as well as its own
        raise ModelUnavailableError(
            f"Cannot get the model {name} ({_first_line(error)}). Check the name and the network, "
            "run `hf auth login` if the model is gated, or name a local folder."
        ) from error
    if not _is_whole(folder):
        raise ModelUnavailableError(f"{name} has no config.json with safetensors. Choose a model that has.")
    return folder


def model_revision(name: str) -> str:
    """Changes when the model's files do: the hub's commit, or a hash of their content."""
    folder = model_folder(name)
    if not Path(name).expanduser().is_dir():
        return folder.name
    files = sorted(path for pattern in _WANTED for path in folder.glob(pattern))
    return digest([(path.name, file_digest(path)) for path in files])


def pick_device(device: str | None = None) -> str:
    """The device named, else a GPU where there is one."""
    if device is not None:
        if not re.fullmatch(r"cpu|mps|cuda(:\d+)?", device):
            raise UsageError(f"Unknown device {device!r}. Use cpu, cuda, cuda:N or mps.")
        return device
    if not _has_gpu_driver():
        return "cpu"
    import torch

    return "cuda" if torch.cuda.is_available() else "cpu"


def pick_precision(device: str, precision: str | None = None) -> str:
    """The precision named, else bfloat16 on a GPU, and on a CPU that computes in it. Emulating it is slow."""
    if precision is not None:
        if precision not in PRECISIONS:
            raise UsageError(f"Unknown precision {precision!r}. Use float32, bfloat16 or int8.")
        # Without these instructions the sums of 8-bit products overflow, silently.
        if precision == "int8" and not (device == "cpu" and cpu_has("avx512_vnni", "avx_vnni")):
            raise UsageError("int8 needs Linux and a CPU with VNNI. Use float32 or bfloat16.")
        return precision
    native = device.startswith("cuda") or (device == "cpu" and cpu_has("avx512_bf16", "amx_bf16", "bf16"))
    return "bfloat16" if native else "float32"


def gpu_memory(device: str) -> int:
    """Bytes in all, used or not."""
    import torch

    _require_gpu(device)
    return int(torch.cuda.get_device_properties(device).total_memory)


def load_pretrained(cls: Any, name: str, device: str, precision: str) -> Any:
    """A transformers model, ready to run. It never unpickles and never runs a repository's code."""
    import torch

    vet_model(folder := model_folder(name))
    if device.startswith("cuda"):
        _require_gpu(device)
    with _loading(name):
        model, report = cls.from_pretrained(
            folder,
            dtype=getattr(torch, precision),
            use_safetensors=True,
            trust_remote_code=False,
            output_loading_info=True,
        )
    # transformers fills these with random numbers, and the scores would look like any others.
    if missing := sorted(report["missing_keys"]):
        raise ModelUnavailableError(
            f"{name} lacks {len(missing)} of the weights of {type(model).__name__}, such as {missing[0]}. "
            "Download it again, or choose another model."
        )
    try:
        return model.to(device).eval()
    except torch.OutOfMemoryError as error:
        raise ModelUnavailableError(
            f"{name} does not fit in the free memory of {device}. Choose another --model or --device."
        ) from error


def load_processor(cls: Any, name: str) -> Any:
    """A model's processor or tokenizer, on the same terms as its weights."""
    vet_model(folder := model_folder(name))
    with _loading(name):
        return cls.from_pretrained(folder, trust_remote_code=False)


@contextmanager
def _loading(name: str) -> Iterator[None]:
    from transformers.utils import logging

    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    except Exception as error:  # damaged files surface as almost any type
        raise ModelUnavailableError(
            f"Cannot load the model {name} ({_first_line(error)}). Download it again, or choose another."
        ) from error
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()


def file_digest(path: Path) -> str:
    """Weights take seconds to read, so that is done once for each state of a file."""

    def read() -> str:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    status = path.stat()
    return shared_cache().remember(
        digest("file", str(path.resolve()), status.st_size, status.st_ctime_ns), read
    )


def _require_gpu(device: str) -> None:
    import torch

    if (torch.device(device).index or 0) >= torch.cuda.device_count():
        raise UsageError(f"PyTorch sees no device {device}. Choose another, such as cpu.")


def _is_whole(folder: Path) -> bool:
    """An interrupted download leaves a snapshot without some of its weights."""
    index = folder / "model.safetensors.index.json"
    try:
        shards = (
            json.loads(index.read_text())["weight_map"].values() if index.exists() else ["model.safetensors"]
        )
        return all((folder / file).exists() for file in {"config.json", *shards})
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise ModelUnavailableError(f"{index} is damaged. Download the model again.") from error


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__


@cache
def _has_gpu_driver() -> bool:
    """Importing torch takes seconds, which a machine without a GPU need not pay to learn that."""
    for library in ("libcuda.so.1", "nvcuda.dll"):
        with suppress(OSError):
            ctypes.CDLL(library)
            return True
    return Path("/dev/kfd").exists()  # AMD, which PyTorch also calls cuda


@cache
def cpu_has(*words: str) -> bool:
    """Whether Linux describes the processor with any of these."""
    info = Path("/proc/cpuinfo")
    return info.exists() and not set(words).isdisjoint(info.read_text().split())
