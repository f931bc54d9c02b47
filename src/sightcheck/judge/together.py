"""Written replies for a batch's samples at once, where a server can give them."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from threading import Lock
from typing import TypeVar
from weakref import WeakValueDictionary

from sightcheck.models import Model

T = TypeVar("T")
U = TypeVar("U")

_locks: WeakValueDictionary[str, Lock] = WeakValueDictionary()
_making = Lock()


def together(model: Model | None, work: Callable[[T], U], items: Sequence[T], most: int = 0) -> list[U]:
    """`work` on each item, in order: in threads when it waits on a server's `model`, else one by one."""
    if model is None or len(items) < 2 or not model.is_remote:
        return [work(item) for item in items]
    pool = ThreadPoolExecutor(most or model.batch_size)
    try:
        return list(pool.map(work, items))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def batches_at_once(model: Model) -> int:
    """Two for a server or a tuned GPU: it answers one batch while the experts measure the next."""
    return 2 if model.is_remote or getattr(model, "tuned", False) else 1


def turn(key: str) -> Lock:
    """Equal requests take turns and so share one cached reply, since a server may not repeat itself."""
    with _making:
        return _locks.setdefault(key, Lock())
