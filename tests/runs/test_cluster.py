import secrets
from functools import partial

import pytest
from datasets_for_runs import child_environment, dying_judge, make_dataset, make_judge, never, score

from sightcheck.errors import UsageError
from sightcheck.runs import RayScorer, Settings

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """Two nodes that talk to nothing but 127.0.0.1."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        # Despite its name, this is what stops Ray from finding its address by way of an outside one.
        patch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
        patch.setenv("RAY_AUTH_TOKEN", secrets.token_hex())  # or Ray saves one in the home folder
        patch.setenv("PYTHONPATH", child_environment()["PYTHONPATH"])
        patch.setenv("SIGHTCHECK_CACHE", str(tmp_path_factory.mktemp("cluster cache")))
        ray = pytest.importorskip("ray")
        from ray._private import node, ray_constants
        from ray.cluster_utils import Cluster

        assert not ray_constants.ENABLE_RAY_CLUSTER, "Ray was imported before it was pinned to loopback"
        # The API server probes cloud metadata addresses, even with the dashboard and usage stats off.
        patch.setattr(node.Node, "start_api_server", lambda self, **_: setattr(self, "_webui_url", ""))
        cluster = Cluster()
        try:
            for _ in range(2):
                cluster.add_node(node_ip_address="127.0.0.1", include_dashboard=False, no_monitor=True)
            yield cluster
        finally:
            ray.shutdown()
            cluster.shutdown()


def test_two_nodes_give_the_single_process_results_when_a_worker_is_killed(cluster, tmp_path):
    data = make_dataset(tmp_path, range(256))
    (tmp_path / "media/3.png").write_bytes(b"not a picture")
    scorer = RayScorer(cluster.address, partial(dying_judge, tmp_path), Settings(workers=1))
    assert score(data, tmp_path / "ray.jsonl", scorer).scored == 255
    score(data, tmp_path / "single.jsonl")

    assert (tmp_path / "killed").exists()
    assert len(list(tmp_path.glob("node-*"))) == 2
    assert (tmp_path / "ray.jsonl").read_bytes() == (tmp_path / "single.jsonl").read_bytes()
    assert score(data, tmp_path / "ray.jsonl", make_judge(never)).reused == 255


def test_a_worker_with_another_judge_stops_the_run(cluster, tmp_path):
    scorer = RayScorer(cluster.address, make_judge)
    scorer.judge = make_judge(name="another model")
    with pytest.raises(UsageError, match="different judge"):
        score(make_dataset(tmp_path, [1]), tmp_path / "ray.jsonl", scorer)
