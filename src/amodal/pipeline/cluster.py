"""Workers on a dask.distributed cluster. Dask is imported only once one is named.

Work travels as bytes, through the scheduler. So the scheduler needs no amodal, a worker can check
its release before it unpacks anything, and whatever a dead worker held can be done again.
"""

import asyncio
import pickle
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from importlib.metadata import PackageNotFoundError, version
from typing import TYPE_CHECKING, Any
from uuid import uuid4

from amodal._util.workers import HERE, Answer, Pending, Workers, silent
from amodal.errors import InputError

if TYPE_CHECKING:
    from distributed import Client, Future

CONNECTING = 10.0  # seconds for the scheduler to answer, and then for a first worker
DESERTED = 60.0  # seconds for a worker to come back, once all have gone
_POLL = 0.5  # seconds
_FETCHING = 60.0  # seconds for an answer to arrive, before the workers are counted again


@contextmanager
def workers_of(client: "Client | str | None") -> Iterator[Workers]:
    """This process, the cluster of a client, which stays open, or the cluster at an address."""
    if client is None:
        yield HERE
        return
    try:
        import distributed
    except ImportError:
        raise InputError("a cluster needs an extra: pip install 'amodal[cluster]'") from None
    if isinstance(client, str):
        with _connect(client) as own, workers_of(own) as workers:
            yield workers
        return
    if not isinstance(client, distributed.Client) or client.asynchronous:
        raise InputError(
            f"client must be a synchronous distributed.Client or an address, not {client!r}"
        )
    if client.status != "running":
        raise InputError(f"client is {client.status}; connect a new one")
    cluster = Cluster(client)
    try:
        yield cluster
    finally:
        cluster.release()


def _connect(address: str) -> "Client":
    from distributed import Client

    try:
        with ThreadPoolExecutor(1) as aside:  # a notebook's own thread has a running event loop
            kind = aside.submit(asyncio.run, _kind_of(address)).result()
        if kind == "Scheduler":
            return Client(address, timeout=CONNECTING, set_as_default=False)
        cause = f"it is a {kind}"
    except Exception as error:  # another kind of server's reply can fail in any way
        cause = str(error) or f"nothing came within {CONNECTING:g} s"
    raise InputError(
        f"scheduler {address!r}: no Dask scheduler answers there ({cause}); give the address "
        "that `dask scheduler` prints, such as tcp://127.0.0.1:8786"
    )


async def _kind_of(address: str) -> str:
    """Asked first, because a `Client` waits for ever on a server that accepts and says nothing."""
    from distributed import Security, rpc

    arguments = Security().get_connection_args("client")
    async with asyncio.timeout(CONNECTING), rpc(address, connection_args=arguments) as server:
        return (await server.identity())["type"]


class Cluster(Workers):
    def __init__(self, client: "Client") -> None:
        self._client, self._name = client, f"scheduler {client.scheduler.address}"
        self._shared: dict[int, tuple[Any, Future]] = {}  # the value keeps its id from being reused
        self._unanswered: set[Future] = set()
        self._guarded = _guard(version("amodal"))
        if not self._threads(CONNECTING):
            raise InputError(
                f"{self._name}: it has no workers; start one with "
                f"`dask worker {client.scheduler.address}`"
            )
        for outcome in client.run(self._guarded, on_error="return").values():
            if isinstance(outcome, ImportError):
                raise InputError(f"{self._name}: {outcome}")

    def release(self) -> None:
        """Let the cluster drop all that it holds or has still to do for us."""
        for future in (*self._unanswered, *(future for _, future in self._shared.values())):
            future.release()

    def _start(self, work: Callable[..., Answer], shared: Any, item: Any) -> Pending[Answer]:
        if id(shared) not in self._shared:  # scattered data would die with its workers
            self._shared[id(shared)] = shared, self._submit("model", bytes, pickle.dumps(shared))
        call = pickle.dumps((work, item, silent))
        future = self._submit(work.__name__, self._guarded, self._shared[id(shared)][1], call)
        self._unanswered.add(future)
        return lambda progress: self._answer(future)

    def _submit(self, name: str, function: Callable[..., Any], *arguments: Any) -> "Future":
        self._check_connection()
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            key = f"amodal_{name.lstrip('_')}-{uuid4().hex}"
            return self._client.submit(function, *arguments, key=key)

    def _answer(self, future: "Future") -> Any:
        """Dask would wait for ever for workers that have gone, so this keeps counting them."""
        from distributed import KilledWorker, wait

        patience = _FETCHING
        try:
            while True:
                with suppress(TimeoutError):
                    with self._client.as_current():
                        wait([future], _POLL)
                    patience *= 2  # a slow link gets there in the end
                    return future.result(patience)
                if future.status == "error":
                    raise future.exception()
                self._room()
        except CancelledError:
            raise self._lost("it has gone, or has cancelled the work") from None
        except KilledWorker:
            raise ChildProcessError(
                f"{self._name}: each worker that tried one task died, most likely for lack of "
                "memory; see their logs, and raise their --memory-limit"
            ) from None
        except ImportError as error:
            raise InputError(f"{self._name}: {error}") from error
        finally:
            self._unanswered.discard(future)
            future.release()

    def _room(self) -> int:
        """A task for each thread, and one more that waits for it."""
        if not (threads := self._threads(DESERTED)):
            raise self._lost(f"it has had no running worker for {DESERTED:g} s")
        return 2 * threads

    def _threads(self, patience: float) -> int:
        """Of the running workers, waiting up to `patience` seconds for there to be any."""
        deadline = time.monotonic() + patience
        while True:
            self._check_connection()
            workers = self._client.scheduler_info(n_workers=-1)["workers"].values()
            threads = sum(each["nthreads"] for each in workers if each["status"] == "running")
            if threads or time.monotonic() > deadline:
                return threads
            time.sleep(_POLL)

    def _check_connection(self) -> None:
        if self._client.status != "running":
            raise self._lost("the connection to it was lost")

    def _lost(self, cause: str) -> ConnectionAbortedError:
        return ConnectionAbortedError(f"{self._name}: {cause}")


def _guard(wanted: str) -> Callable[..., Any]:
    """A worker's entry. Being local, it is sent whole, and runs whatever is installed there."""

    def guarded(shared: bytes = b"", call: bytes = b"") -> Any:
        try:
            found = f"amodal {version('amodal')}"
        except PackageNotFoundError:
            found = "no amodal"
        if found != f"amodal {wanted}":
            raise ImportError(
                f"a worker has {found}, and this is amodal {wanted}; "
                "install the same release on every worker"
            )
        if not call:
            return None
        work, item, progress = pickle.loads(call)
        return work(pickle.loads(shared), item, progress)

    return guarded
