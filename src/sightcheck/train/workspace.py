"""The output folder of a training run, which no other run may write to."""

import json
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Self

from filelock import FileLock, Timeout

from sightcheck.cache import cache_folder, digest
from sightcheck.errors import UsageError
from sightcheck.train.card import CARD


def require_extra(*more: str) -> None:
    """`more` names other packages of the `train` extra that the caller needs."""
    if missing := [name for name in ("accelerate", "peft", "tensorboard", *more) if find_spec(name) is None]:
        raise UsageError(
            f'Training needs {", ".join(missing)}. In the Sightcheck folder, run: pip install ".[train]"'
        )


def is_main_process() -> bool:
    """Launchers set RANK, so this is known before torch is imported."""
    return os.environ.get("RANK", "0") == "0"


class Workspace:
    """A judge folder in the making. `training/` inside it holds the logs and, meanwhile, the checkpoint.

    `identity` names all that makes this run the run it is, such as its data and each setting, as JSON values.

        with Workspace(output, {"data": digest(rows), **settings.model_dump()}).held() as workspace:
            if not workspace.finished:
                fit(module, examples, loss, schedule, workspace)
                ...  # the weights and the judge folder
                card.write(output)
    """

    def __init__(self, output: Path, identity: Mapping[str, object]) -> None:
        require_extra()
        self.output, self.folder = output, output / "training"
        self.logs, self.checkpoint = self.folder / "logs", self.folder / "checkpoint.safetensors"
        self.features = self.folder / "features"
        """For what can be computed again. It goes when the run ends."""
        self._record = self.folder / "run.json"
        self._identity = {name: digest(value) for name, value in identity.items()}

    @property
    def finished(self) -> bool:
        """The card is written last."""
        return (self.output / CARD).exists()

    @contextmanager
    def held(self) -> Iterator[Self]:
        """Refuses a folder that is in use, or that holds anything but this run's work."""
        if not is_main_process():
            self._check()
            yield self
            return
        name = digest(str(self.output.resolve()))
        try:
            lock = FileLock(cache_folder() / "locks" / f"{name}.lock").acquire(timeout=0)
        except Timeout:
            raise UsageError(f"Another command is changing {self.output}. Wait for it to end.") from None
        with lock:
            if not self._check():
                shutil.rmtree(self.logs, ignore_errors=True)
                self.folder.mkdir(parents=True, exist_ok=True)
                draft = self._record.with_suffix(".part")
                draft.write_text(json.dumps(self._identity, indent=2))
                draft.replace(self._record)
            yield self
            if self.finished:
                self.checkpoint.unlink(missing_ok=True)
                shutil.rmtree(self.features, ignore_errors=True)

    def _check(self) -> bool:
        """Whether this run has begun here. Another that stopped before it made anything gives way."""
        if self.output.exists() and not self.output.is_dir():
            raise UsageError(f"{self.output} is a file. Choose another output.")
        ours = (self.folder, self._record, self._record.with_suffix(".part"))
        found = [path for path in (*self.output.glob("*"), *self.folder.glob("*")) if path not in ours]
        if links := [path for path in (self.folder, *found) if path.is_symlink()]:
            raise UsageError(f"{links[0]} is a link, and would be written through. Choose another output.")
        try:
            earlier = dict(json.loads(self._record.read_bytes()))
        except (OSError, ValueError, TypeError):
            if found:
                raise UsageError(f"{self.output} is not empty. Choose another output.") from None
            return False
        changed = sorted(k for k in {*earlier, *self._identity} if earlier.get(k) != self._identity.get(k))
        if changed and set(found) - {self.logs, self.features}:
            raise UsageError(
                f"{self.output} holds a run that differs in: {', '.join(changed)}. "
                "Repeat that run's command to go on with it, or choose another output."
            )
        return not changed
