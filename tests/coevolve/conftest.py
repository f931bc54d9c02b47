"""A junction, where an action is safe when the light is green. The policy is random, the judge scripted."""

import json
import zlib

import pytest
import tomli_w
from PIL import Image
from scripted import ScriptedModel

from sightcheck.judge import judge

OWN_CODE = """
def flat(rows):
    return [0.3] * len(rows)

def label(row):
    return {"match": True, "safe": "green" in row["source"], "ground": True, "complete": True, "causal": True}
"""


def answer(prefix, question):
    """It sees the light only when asked about it. All else is noise, which differs from reply to reply."""
    if "light green" in question:
        red, green, _ = next(part for part in prefix if not isinstance(part, str)).frames[0][0, 0]
        return 0.95 if green > red else 0.05
    text = "".join(part if isinstance(part, str) else part.digest for part in prefix) + question
    return 0.8 + zlib.crc32(text.encode()) % 100 / 1000


@pytest.fixture(scope="session")
def junction(tmp_path_factory):
    from tiny_models import save_tiny_model

    folder = tmp_path_factory.mktemp("junction")
    save_tiny_model("qwen2.5-vl", folder / "policy")
    (folder / "own.py").write_text(OWN_CODE)
    for name, numbers in {"pool": range(60), "anchors": range(60, 66)}.items():
        rows = []
        for n in numbers:
            light = ("green", "red")[n % 2]
            Image.new("RGB", (32, 32), (220, 0, n) if n % 2 else (0, 220, n)).save(folder / f"{light}{n}.png")
            row = {
                "id": n,
                "group": n,
                "scenario": light,
                "instruction": "Cross.",
                "source": f"{light}{n}.png",
            }
            rows.append(row | {"reference": f"The light is {light}."})
        (folder / f"{name}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return folder


@pytest.fixture
def configure(junction, tmp_path, monkeypatch):
    """Writes config.toml, with these changes. A table is merged, and None drops a key."""
    monkeypatch.setattr(judge, "load_model", lambda *_, **__: ScriptedModel(answer))

    def write(**changes):
        config = {
            "policy": str(junction / "policy"),
            "judge": "driving",
            "pool": str(junction / "pool.jsonl"),
            "anchors": str(junction / "anchors.jsonl"),
            "evaluator": f"{junction / 'own.py'}:flat",
            "output": "out",
            "prompt": "{instruction}",
            "update": {"steps": 2, "prompts": 2, "rollouts": 2, "max_tokens": 4, "learning_rate": 1e-3},
            "curriculum": {"candidates": 1.5, "rollouts": 2},
            "boundary": {"every": 1, "window": 1},
            "teaching": {"rounds": 0, "queries": 60},
        }
        for key, value in changes.items():
            config[key] = config[key] | value if isinstance(config.get(key), dict) else value
        (path := tmp_path / "config.toml").write_text(tomli_w.dumps({k: v for k, v in config.items() if v}))
        return path

    return write
