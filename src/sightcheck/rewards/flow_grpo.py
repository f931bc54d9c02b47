"""flow_grpo and DiffusionNFT. Neither can abstain, so a failure gets its rivals' mean."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sightcheck.errors import UsageError
from sightcheck.rewards.reward import Reward
from sightcheck.rewards.rows import check_lengths, from_media

Details = dict[str, Any]


@dataclass(frozen=True)
class FlowGRPOReward:
    """Takes the place of what `multi_score` returns. Clips need `layout="NTCHW"` and `fps`."""

    reward: Reward
    layout: str = "NCHW"
    value_range: tuple[float, float] | None = (0, 1)
    fps: float | None = None
    categories: Sequence[str] = ()
    """To log. They are named, because every rank must give the same keys."""
    name: str = "sightcheck"

    def __post_init__(self) -> None:
        if not self.layout.startswith("N"):
            raise UsageError(
                f'The layout is that of a batch, such as "NCHW" or "NTCHW", not {self.layout!r}.'
            )

    def __call__(
        self,
        images: Any,
        prompts: Sequence[str],
        metadata: Sequence[Mapping[str, Any]] | None = None,
        ref_images: Sequence[Any] | None = None,
        only_strict: bool = True,
    ) -> tuple[Details, Details]:
        """The source is in `ref_images`, or else under `source` in the metadata."""
        if isinstance(ref_images, bool):  # Where there are no reference images, `only_strict` comes fourth.
            ref_images = None
        check_lengths(images=images, prompts=prompts, metadata=metadata, ref_images=ref_images)
        declared = {"layout": self.layout[1:], "value_range": self.value_range, "fps": self.fps}
        samples = []
        for n, prompt in enumerate(prompts):
            row = dict(metadata[n] or {}) if metadata else {}
            if ref_images is not None:
                row["source"] = ref_images[n] if isinstance(ref_images[n], list) else [ref_images[n]]
            samples.append(from_media({"data": images[n], **declared}, prompt, row))
        scores = self.reward(samples)
        rewards = scores.filled()
        logged = {
            "failed": [float(reward is None) for reward in scores.rewards],
            "forfeit": [float(bool(outcome.forfeit)) for outcome in scores.outcomes],
            "flat_groups": [scores.summary()["flat_groups"]] * len(rewards),
            **{category: scores.category(category) for category in self.categories},
        }
        return {self.name: rewards, "avg": rewards, **{f"{self.name}/{k}": v for k, v in logged.items()}}, {}

    def beside(
        self, others: Callable[..., tuple[Details, Details]], weight: float = 1.0
    ) -> Callable[..., Any]:
        """This reward, times `weight`, added to what `multi_score(device, score_dict)` returned."""
        takes_references = "ref_images" in inspect.signature(others).parameters

        def combined(
            images: Any, prompts: Any, metadata: Any, ref_images: Any = None, only_strict: bool = True
        ) -> tuple[Details, Details]:
            if isinstance(ref_images, bool):
                ref_images, only_strict = None, ref_images
            references = {"ref_images": ref_images} if takes_references else {}
            theirs, _ = others(images, prompts, metadata, only_strict=only_strict, **references)
            ours, _ = self(images, prompts, metadata, ref_images)
            total = [float(a) + weight * b for a, b in zip(theirs["avg"], ours["avg"], strict=True)]
            return theirs | ours | {"avg": total}, {}

        return combined
