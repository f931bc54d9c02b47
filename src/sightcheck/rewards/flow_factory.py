"""Flow-Factory. It cannot abstain, so a failure gets its rivals' mean."""

from typing import Any

import torch
from flow_factory.rewards import PointwiseRewardModel, RewardModelOutput

from sightcheck.errors import UsageError
from sightcheck.rewards.reward import from_config
from sightcheck.rewards.rows import check_lengths
from sightcheck.types import Sample


class SightcheckReward(PointwiseRewardModel):  # type: ignore[misc]
    """Reads `reward` from its YAML entry and, for clips, `fps`, `source_fps` and `sample_rate`."""

    required_fields = ("prompt", "image", "video", "audio", "condition_images", "condition_videos")
    use_tensor_inputs = True

    def __init__(self, config: Any, accelerator: Any) -> None:
        super().__init__(config, accelerator)
        if not (settings := getattr(config, "reward", None)):
            raise UsageError("Give this reward's YAML entry a `reward`, such as http://127.0.0.1:8400.")
        self.reward = from_config(settings)
        self.fps, self.sample_rate = getattr(config, "fps", None), getattr(config, "sample_rate", None)
        self.source_fps = getattr(config, "source_fps", None) or self.fps

    def __call__(
        self,
        prompt: list[str],
        image: Any = None,
        video: Any = None,
        audio: Any = None,
        condition_images: Any = None,
        condition_videos: Any = None,
    ) -> Any:
        if image is None and video is None:
            raise UsageError("Flow-Factory gave neither images nor videos.")
        given = {"condition_images": condition_images, "condition_videos": condition_videos}
        check_lengths(prompt=prompt, image=image, video=video, audio=audio, **given)

        def sample(n: int) -> Sample:
            clips = [] if condition_videos is None else condition_videos[n]
            pictures = [] if condition_images is None else condition_images[n]
            sources = [_pixels(each, "TCHW", fps=self.source_fps) for each in clips]
            sources += [_pixels(each, "CHW") for each in pictures]
            if video is None:
                return Sample(prompt[n], _pixels(image[n], "CHW"), sources)
            sound = {"sound": None if audio is None else audio[n], "sample_rate": self.sample_rate}
            return Sample(prompt[n], _pixels(video[n], "TCHW", fps=self.fps, **sound), sources)

        scores = self.reward([sample(n) for n in range(len(prompt))])
        rewards = torch.tensor(scores.filled(), dtype=torch.float32, device=self.device)
        return RewardModelOutput(rewards=rewards, extra_info=scores.summary())


def _pixels(data: Any, layout: str, **more: Any) -> dict[str, Any]:
    return {"data": data, "layout": layout, "value_range": (0, 1), **more}
