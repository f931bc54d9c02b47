"""What can go wrong, sorted by who pays for it: one sample, or the whole run."""


class SightcheckError(Exception):
    """Base of every error whose message is written for the user."""


class UsageError(SightcheckError, ValueError):
    """A wrong option, or a dataset or judge folder that cannot be used. The run stops."""


class ModelUnavailableError(SightcheckError):
    """A model that no sample could use: a wrong key or name, a failed download. The run stops."""


class SampleError(SightcheckError):
    """One sample cannot be scored. It gets an error verdict and the run goes on."""


class MediaError(SampleError):
    """A file or array is missing, damaged, ambiguous or past a limit."""


class NonFiniteError(MediaError):
    """An array holds NaN or infinity: whatever generated it has diverged."""


class ReplyError(SampleError):
    """A model gave no usable reply within its retries."""
