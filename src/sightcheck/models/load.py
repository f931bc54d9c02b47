"""From a model's name, and perhaps a server's address, to a Model."""

from collections.abc import Sequence

from sightcheck.errors import UsageError
from sightcheck.models.model import Layout, Model

HOSTED = ("openai:", "anthropic:", "gemini:")


def is_hosted(name: str | None) -> bool:
    """Whether the name alone would send media to a provider, as `openai:gpt-5` does."""
    return name is not None and name.startswith(HOSTED)


def load_model(
    name: str | None = None,
    *,
    base_url: Sequence[str] | str | None = None,
    device: str | None = None,
    precision: str | None = None,
    layout: Layout = "isolated",
    token_budget: int | None = None,
    tuned: bool = False,
    concurrency: int | None = None,
) -> Model:
    """A model on this machine, on the user's servers (`base_url`), or at a provider (`openai:NAME`).

    With `base_url` and no name, the server's only model is used. Nothing is loaded or sent yet.
    """
    if not base_url and not is_hosted(name):
        from sightcheck.models.local import LocalModel

        return LocalModel(
            name, device=device, precision=precision, layout=layout, token_budget=token_budget, tuned=tuned
        )

    if concurrency is not None and concurrency < 1:
        raise UsageError(f"concurrency must be at least 1, not {concurrency}.")

    from sightcheck.models.remote import RemoteModel

    urls = [base_url] if isinstance(base_url, str) else list(base_url or ())
    return RemoteModel(name, urls, layout=layout, concurrency=concurrency)
