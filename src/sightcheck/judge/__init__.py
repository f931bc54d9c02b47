"""The one scoring path, and the judge folder."""

from sightcheck.judge.folder import JudgeFolder
from sightcheck.judge.judge import Judge
from sightcheck.judge.ranking import Ranked

__all__ = ["Judge", "JudgeFolder", "Ranked"]
