"""A judge as the reward in RL trainers: one reward function, and a module for each trainer.

With a server's address it needs neither torch nor a decoder, so it can sit in any trainer's environment.
"""

from sightcheck.rewards.reward import ChangedJudgeError, Reward
from sightcheck.rewards.scores import RewardError, Scores

__all__ = ["ChangedJudgeError", "Reward", "RewardError", "Scores"]
