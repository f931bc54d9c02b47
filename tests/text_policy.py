"""A text policy's task: a completion is the number of an edit."""

import re
from pathlib import Path

from serving import edit


def render(completion, row):
    if completion == "crash":
        raise OSError("the renderer broke")
    return edit(int(completion)) if completion.isdigit() else None


def swift_plugin(url):
    """The snippet, as the docs give it."""
    docs = (Path(__file__).parents[1] / "docs/rewards.md").read_text(encoding="utf-8")
    snippet = re.search(r"### ms-swift.*?```python\n(.*?)```", docs, re.DOTALL)[1]
    return snippet.replace("my_task", "text_policy").replace("http://127.0.0.1:8400", url)
