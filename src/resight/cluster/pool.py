"""The driver's side of a cluster: hand tasks to workers, and hand them out again when a worker fails."""

import pickle
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import Any

import ray
from ray.exceptions import RayActorError, RayError, RayTaskError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from resight.cluster.models import installation_hash
from resight.cluster.shares import Share, divide
from resight.cluster.worker import Function, Reply, Status, Worker, file_sizes
from resight.errors import ResightError
from resight.progress import log

# How often one file may crash a worker, and how often in a row a worker may fail to start.
ATTEMPTS = 3
# A worker that has not started after this many seconds is probably waiting for cores that another job holds.
SLOW_START = 20.0
# A worker answers every ten seconds or so. After this many with no answer the user is told, and after the
# second number its task goes to another node, if there is one.
SILENT_SECONDS, HUNG_SECONDS = 120.0, 600.0
# For each worker, how many tasks `Pool.map` may run ahead of the one whose result is due.
TASKS_AHEAD = 3


@dataclass(eq=False)
class Task:
    """One call of a function on a worker.

    Attributes:
        files: Gives the absolute paths that an input needs. The first is its name in messages.
        may_grow: Whether a worker may see its files longer than the driver did, as while a video is recorded.
        crashes: How many workers have died while running it.
        unseen_on: The nodes that could not see its files, or on which it hung.
    """

    function: Function
    inputs: Sequence[Any]
    files: Callable[[Any], Sequence[str]]
    may_grow: bool = False
    crashes: int = 0
    unseen_on: set[str] = field(default_factory=set)

    @property
    def name(self) -> str:
        first = self.files(self.inputs[0])[0]
        return first if len(self.inputs) == 1 else f"{first} and {len(self.inputs) - 1:,} more"


class TaskFailed(ResightError):
    """No worker could finish a task, because of one of its files."""


class _State(Enum):
    UNSTARTED = auto()
    STARTING = auto()
    LOADING = auto()
    IDLE = auto()
    WORKING = auto()


@dataclass(eq=False)
class _Seat:
    """A share of the cluster, and the worker that has it.

    Attributes:
        call: Ray's reference to the answer that the worker is working on.
        asked: When that call was made, on the monotonic clock.
        reported: Whether the user has been told that its answer is overdue.
    """

    share: Share
    state: _State = _State.UNSTARTED
    actor: Any = None
    call: Any = None
    task: Task | None = None
    asked: float = 0.0
    reported: bool = False
    failed_starts: int = 0

    def ask(self, state: _State, call: Any, task: Task | None = None) -> None:
        self.state, self.call, self.task = state, call, task
        self.asked, self.reported = time.monotonic(), False


class Pool:
    """The workers of one command. Each starts when there is a task for it, and stays until `close`.

    Args:
        tasks: About how many tasks could run at once. If they are few, each worker gets several cores.
        models: Makes what a worker needs in order to load the `model` or the `detector`, by that name.
    """

    def __init__(self, tasks: int, models: Mapping[str, Callable[[], object]], device: str):
        self._seats = [_Seat(share) for share in divide(_nodes(), tasks)]
        if not self._seats:
            raise ResightError("The Ray cluster has no cores. Join a node with `ray start --num-cpus N`.")
        self._models, self._device, self._installation = models, device, installation_hash()
        self._actor_class = ray.remote(Worker)
        self._sent: dict[str, Any] = {}
        self._unfinished: set[Task] = set()
        self._waiting: deque[Task] = deque()
        self._results: deque[tuple[Task, Any]] = deque()
        self._has_said_busy = False

    @property
    def size(self) -> int:
        """How many tasks can run at once."""
        return len(self._seats)

    def submit(self, task: Task) -> None:
        self._unfinished.add(task)
        self._waiting.append(task)
        self._assign()

    def cancel(self, task: Task) -> None:
        """Give no more of a task's results. Its worker is free after the step that it is taking."""
        self._unfinished.discard(task)
        self._waiting = deque(each for each in self._waiting if each is not task)
        self._results = deque(each for each in self._results if each[0] is not task)

    def next_result(self) -> tuple[Task, Any]:
        """Wait for any task's next result, or for the `ResightError` that ends it.

        A task whose worker dies starts again, so its first results may come twice.
        """
        while not self._results:
            busy = {seat.call: seat for seat in self._seats if seat.call}
            if ray.wait(list(busy), timeout=min(SLOW_START, SILENT_SECONDS))[0]:
                # All that have answered are served, or the first few would keep the driver to themselves.
                for call in ray.wait(list(busy), num_returns=len(busy), timeout=0)[0]:
                    self._receive(busy[call])
            elif not self._has_said_busy and all(map(_is_slow_to_start, busy.values())):
                self._has_said_busy = True
                log.warning("Waiting for a worker to start. Other jobs may be holding the cluster's cores.")
            for seat in list(self._seats):
                if seat.state in (_State.LOADING, _State.WORKING):
                    self._check_progress(seat)
            self._assign()
        return self._results.popleft()

    def map(self, tasks: Iterable[Task]) -> Iterator[tuple[Task, Any]]:
        """The one result of each task, in order.

        A task that fails is replaced by one for each of its inputs, so that a bad file fails alone, with a
        `TaskFailed` for its result. Any other error is raised.
        """
        coming, done = iter(tasks), dict[Task, Any]()
        in_order: deque[Task] = deque()
        while True:
            while len(in_order) < TASKS_AHEAD * self.size and (task := next(coming, None)):
                in_order.append(task)
                self.submit(task)
            if not in_order:
                return
            while in_order[0] not in done:
                task, result = self.next_result()
                done[task] = result
            task = in_order.popleft()
            result = done.pop(task)
            if isinstance(result, TaskFailed) and len(task.inputs) > 1:
                singles = [replace(task, inputs=[each], crashes=0, unseen_on=set()) for each in task.inputs]
                in_order.extendleft(reversed(singles))
                for single in singles:
                    self.submit(single)
            elif isinstance(result, ResightError) and not isinstance(result, TaskFailed):
                raise result
            else:
                yield task, result

    def close(self) -> None:
        for seat in self._seats:
            if seat.actor:
                ray.kill(seat.actor)

    def _assign(self) -> None:
        """Give each waiting task to an idle worker, or else see that one is on its way."""
        free = [seat for seat in self._seats if seat.state != _State.WORKING]
        free = [seat for seat in free if not _is_slow_to_start(seat)]
        free.sort(key=lambda seat: (seat.state != _State.IDLE, seat.state == _State.UNSTARTED))
        for task in list(self._waiting):
            if task.unseen_on and all(seat.share.node in task.unseen_on for seat in self._seats):
                self._waiting.remove(task)
                self._fail(task, self._unseen_by_all())
            elif seat := next((each for each in free if each.share.node not in task.unseen_on), None):
                free.remove(seat)
                if seat.state == _State.IDLE:
                    self._waiting.remove(task)
                    self._begin(seat, task)
                elif seat.state == _State.UNSTARTED:
                    self._start(seat)

    def _unseen_by_all(self) -> str:
        hosts = ", ".join(sorted({seat.share.host for seat in self._seats}))
        return f"is missing, unreadable or different on the workers ({hosts}). Mount it at the same path."

    def _start(self, seat: _Seat) -> None:
        share = seat.share
        placed = NodeAffinitySchedulingStrategy(share.node, soft=False)
        options = self._actor_class.options(
            num_cpus=share.cores, num_gpus=share.gpus, scheduling_strategy=placed
        )
        seat.actor = options.remote(self._device, share.cores)
        self._greet(seat)

    def _greet(self, seat: _Seat) -> None:
        """A worker gets no task until it has answered that it has the same Resight."""
        seat.ask(_State.STARTING, seat.actor.installation.remote())

    def _begin(self, seat: _Seat, task: Task) -> None:
        sizes = file_sizes([file for each in task.inputs for file in task.files(each)])
        seat.ask(
            _State.WORKING, seat.actor.begin.remote(task.function, task.inputs, sizes, task.may_grow), task
        )

    def _receive(self, seat: _Seat) -> None:
        state, task, call = seat.state, seat.task, seat.call
        seat.state, seat.task, seat.call = _State.IDLE, None, None
        try:
            answer = ray.get(call)
        except RayError as error:
            self._replace_worker(seat, task, error)
            return
        if state == _State.STARTING and answer != self._installation:
            raise ResightError(
                f"The worker on {seat.share.host} has another version of Resight, or of its bundled model, "
                "than this machine. Install the same one on every node."
            )
        if task in self._unfinished:
            self._take_reply(seat, task, pickle.loads(answer))

    def _take_reply(self, seat: _Seat, task: Task, reply: Reply) -> None:
        for level, message in reply.notes:
            log.log(level, "%s", message)
        if reply.status == Status.NEEDS:
            if reply.value not in self._sent:
                self._sent[reply.value] = ray.put(self._models[reply.value]())
            seat.ask(_State.LOADING, seat.actor.receive.remote(reply.value, self._sent[reply.value]))
            self._waiting.appendleft(task)
            return
        seat.failed_starts = 0
        if reply.status == Status.UNSEEN:
            task.unseen_on.add(seat.share.node)
            self._waiting.appendleft(task)
        elif reply.status == Status.FAULT:
            self._fail(task, f"failed on {seat.share.host} with {reply.value}. Replace or remove it.")
        elif reply.status == Status.MORE:
            # The worker goes on while the driver deals with this result.
            seat.ask(_State.WORKING, seat.actor.step.remote(), task)
            self._results.append((task, reply.value))
        else:
            self._unfinished.remove(task)
            self._results.append((task, reply.value))

    def _check_progress(self, seat: _Seat) -> None:
        """Report a silent worker, and in the end do without it. The last node left to a task may be slow."""
        task, host, silent = seat.task, seat.share.host, time.monotonic() - seat.asked
        if silent < SILENT_SECONDS:
            return
        work = task.name if task else "loading a model"
        if not seat.reported:
            seat.reported = True
            log.warning(
                "The worker on %s has made no progress with %s for %.0f s. Check that host and its mounts.",
                *(host, work, silent),
            )
        tried = {seat.share.node, *(task.unseen_on if task else ())}
        if silent >= HUNG_SECONDS and any(other.share.node not in tried for other in self._seats):
            log.warning("Gave up the worker on %s. Another node goes on with %s.", host, work)
            # The seat goes too, since a worker in its place would probably hang on the next file.
            ray.kill(seat.actor)
            self._seats.remove(seat)
            if task in self._unfinished:
                task.unseen_on = tried
                self._waiting.appendleft(task)

    def _replace_worker(self, seat: _Seat, task: Task | None, error: RayError) -> None:
        """After a worker died or could not start, free its seat for another, and let its task wait again."""
        host = seat.share.host
        ray.kill(seat.actor)
        seat.state, seat.actor = _State.UNSTARTED, None
        # Idle workers may have died with it, and no file must take the blame for that.
        for other in self._seats:
            if other.state == _State.IDLE:
                self._greet(other)
        if seat.share.node not in {node.node for node in _nodes()}:
            log.warning("Lost a worker, since %s has left the cluster.", host)
            self._seats.remove(seat)
            if not self._seats:
                raise ResightError("Every worker's node has left the Ray cluster. Repeat the command.")
        elif task:
            log.warning("The worker on %s died. Its task is redone.", host)
            task.crashes += 1
        else:
            seat.failed_starts += 1
            if seat.failed_starts == ATTEMPTS or _raised_by_worker(error):
                raise ResightError(
                    f"A worker cannot start on {host}: {_last_line(error)} "
                    "Check that it has the same Resight and extras as this machine, and memory to spare."
                ) from error
        if task in self._unfinished:
            # `map` tries the inputs of a larger task one by one.
            if task.crashes < ATTEMPTS and len(task.inputs) == 1:
                self._waiting.appendleft(task)
            else:
                self._fail(task, f"crashed its worker {ATTEMPTS} times. Replace or remove it.")

    def _fail(self, task: Task, cause: str) -> None:
        self._unfinished.remove(task)
        self._results.append((task, TaskFailed(f"{task.files(task.inputs[0])[0]} {cause}")))


@contextmanager
def worker_pool(tasks: int, models: Mapping[str, Callable[[], object]], device: str) -> Iterator[Pool]:
    """A `Pool` on the cluster to which this process is connected. Its workers end with the block."""
    try:
        with closing(Pool(tasks, models, device)) as pool:
            yield pool
    except RayError as error:
        raise ResightError(
            f"The Ray cluster failed: {_last_line(error)} Check its nodes, and repeat the command."
        ) from error


def _nodes() -> list[Share]:
    """The living nodes that offer cores."""
    return [
        Share(node["NodeID"], node["NodeManagerHostname"], int(cores), node["Resources"].get("GPU", 0.0))
        for node in ray.nodes()
        if node["Alive"] and (cores := node["Resources"].get("CPU", 0)) >= 1
    ]


def _is_slow_to_start(seat: _Seat) -> bool:
    return seat.state == _State.STARTING and time.monotonic() - seat.asked >= SLOW_START


def _raised_by_worker(error: RayError) -> bool:
    """Whether the worker's own code failed, as it would again, rather than its process being killed."""
    return isinstance(error, RayTaskError) or (isinstance(error, RayActorError) and error.actor_init_failed)


def _last_line(error: RayError) -> str:
    """Ray's messages hold a worker's whole traceback, which ends with the cause."""
    return str(error).strip().splitlines()[-1].rstrip(".") + "."
