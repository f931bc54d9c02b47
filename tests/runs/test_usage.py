import pickle
from functools import partial

import pyarrow as pa
from datasets_for_runs import grey
from scripted_server import ScriptedServer

from sightcheck.judge import Judge
from sightcheck.runs import RayScorer, Settings, cluster
from sightcheck.types import Sample


def test_the_driver_counts_each_request_of_its_actors_once(tmp_path, monkeypatch):
    """An actor is called directly here; test_cluster.py has Ray call it."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(cluster, "find_spec", lambda name: True)
    with ScriptedServer() as server:
        make_judge = partial(Judge.load, base_url=server.url, setting="single")
        driver = RayScorer("auto", make_judge)
        actor = cluster._Actor(make_judge, Settings(workers=0), driver.judge.evidence_fingerprint, tmp_path)
        for level in (10, 20):
            grey(tmp_path / "a.png", level)
            block = pickle.dumps([(level, Sample("A cup", tmp_path / "a.png"))])
            (((position, verdict),),) = driver._receive(actor(pa.table({"block": [block]})))
            assert (position, verdict.status) == (level, "ok")
        requests = len(server.calls) + len(server.probes)
        assert (driver.usage["requests"], driver.usage["prompt_tokens"]) == (requests, 100 * requests)
