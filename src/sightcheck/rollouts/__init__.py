"""What the reward server and the trainer adapters share.

`portable`, `wire` and `outcome` run in a trainer's environment, so they import no decoder and no model.
"""
