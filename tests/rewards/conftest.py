import pytest
from serving import cheap_judge, serving

from sightcheck.rewards import Reward, backends


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr(backends, "BACKOFF", 0)


@pytest.fixture(scope="package")
def url(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SIGHTCHECK_CACHE", str(tmp_path_factory.mktemp("cache")))
        judge = cheap_judge()
    with serving(judge) as live:
        yield live.url


@pytest.fixture
def judge():
    return cheap_judge()


@pytest.fixture(params=["local", "remote"])
def where(request, judge):
    return judge if request.param == "local" else request.getfixturevalue("url")


@pytest.fixture
def reward(where):
    return Reward(where)
