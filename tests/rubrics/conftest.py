from pathlib import Path

import pytest

import sightcheck
from sightcheck.rubrics import Handbook

FOLDER = Path(sightcheck.__file__).parent / "judge" / "builtin" / "default"


@pytest.fixture(scope="session")
def editing():
    return Handbook.read(FOLDER / "editing.toml")


@pytest.fixture(scope="session")
def generation():
    return Handbook.read(FOLDER / "generation.toml")
