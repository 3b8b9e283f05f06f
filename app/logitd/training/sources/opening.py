"""Opens any table where its rows fit: in memory, in scratch files, or on a cluster.

Each way imports what it needs, so that a small table starts fast.
"""

import errno
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Generic, NamedTuple, TypeVar

from logitd.errors import InvalidInputError, StoreError, needing_extra
from logitd.evaluation.outcomes import Outcome
from logitd.model.model import Model
from logitd.options import FitOptions, TrainOptions
from logitd.parallel import core_count, single_threaded_blas
from logitd.settings import Settings
from logitd.tables.read import Reading, inflated, memory_needed, piece_bytes_within
from logitd.tables.submission import plain_options, read_submission
from logitd.tables.table import Survey, Table
from logitd.training.examples import Examples, Pieces, Plan, Whole, read_examples
from logitd.training.sources.dataset import Dataset
from logitd.training.sources.disk import read_into_memory, read_locally
from logitd.training.sources.inputs import Input, find_inputs

Result = TypeVar("Result")
_ATTEMPTS = 3
_STREAMED = "The table is too large for LOGITD_TRAIN_MEMORY and is streamed"
_ON_A_CLUSTER = "The table is fitted on a cluster"


class Context(NamedTuple):
    """What surrounds a training run."""

    settings: Settings
    live: Model | None = None
    progress: Callable[[str, float], None] = lambda stage, share: None
    any_target: bool = False
    """Whether to inherit from `live` even if it predicts another column."""
    fits: bool = True
    """False if the table is only to be described."""
    kind: type[FitOptions] = TrainOptions


class OpenTable:
    """A table in memory, with its options. One that is in pieces overrides what differs."""

    def __init__(self, survey: Survey, asked: FitOptions) -> None:
        self.survey, self.asked, self.options = survey, asked, asked.for_training()

    def check_options(self, options: TrainOptions) -> None:
        """Refuse what cannot be done where the rows are."""

    def affordable(self, plan: Plan) -> Plan:
        """Leave out what cannot be counted where the rows are."""
        return plan

    def naming_cells(self) -> AbstractContextManager[None]:
        """Make an error about cells say where they are."""
        return self.survey.naming_lines()

    @contextmanager
    def examples(self, plan: Plan, outcome: Outcome | None) -> Iterator[Pieces[Examples]]:
        """Decode the rows."""
        assert isinstance(self.survey, Table)
        yield Whole(read_examples(plan, outcome, self.survey))


def with_table(
    data: Any,
    outcomes: Any,
    given: Mapping[str, Any],
    context: Context,
    cluster: Any,
    work: Callable[[OpenTable], Result],
) -> Result:
    """Work on a table. If a cluster loses rows, the work is done again."""
    is_path, is_file = isinstance(data, str | os.PathLike), hasattr(type(data), "seek")
    is_dask, plain, settings = hasattr(type(data), "to_delayed"), plain_options(given), context.settings
    first_index = context.live.record.first_index if context.live else None
    reading = replace(Reading.of(options := context.kind.parse(plain), settings), first_index=first_index)
    opener = _Opener(given, options, context, reading, settings.cluster if cluster is None else cluster, work)
    context.progress("reading", 0.0)
    has_columns_apart = outcomes is not None or any(plain[name] is not given[name] for name in given)
    if has_columns_apart or not (is_path or is_file or is_dask):
        if cluster is not None or is_dask:
            raise InvalidInputError("A cluster takes files or one Dask frame, with the outcome as a column.")
        return opener.whole(data, outcomes)
    is_upload = is_file and getattr(data, "name", None) != "<stdin>"
    if not is_upload and "max_train_bytes" not in settings.model_fields_set:
        # The default limit guards a server. The user's own files are as large as they are.
        opener = replace(opener, reading=Reading(options, settings.max_json_depth, first_index=first_index))
    with _explaining_full_disk():
        return (
            opener.dask_frame(data) if is_dask else opener.files(find_inputs(data) if is_path else [Input(file=data)])
        )


@dataclass(frozen=True)
class _Opener(Generic[Result]):
    given: Mapping[str, Any]
    options: FitOptions
    context: Context
    reading: Reading
    cluster: Any
    work: Callable[[OpenTable], Result]

    def _work_on(self, table: OpenTable) -> Result:
        with table.naming_cells(), single_threaded_blas():
            return self.work(table)

    def whole(self, data: Any, outcomes: Any = None) -> Result:
        return self._work_on(OpenTable(*read_submission(data, outcomes, self.given, self.context.kind, self.reading)))

    def files(self, inputs: list[Input]) -> Result:
        budget, first = self.context.settings.memory_budget(), inputs[0]
        if self.cluster is not None and all(source.address for source in inputs):
            return self._in_pieces(inputs)
        if inputs[1:] or first.constants:
            return self._in_pieces(inputs, gathered=self._fit_together(inputs, budget))
        # A pipe can be read only once, and a download or an inflating is too slow to repeat.
        with first.open() as raw, inflated(raw, self.reading) as file:
            needed = memory_needed(file, self.reading, self.context.settings)
            if needed is None or (needed <= budget and self.cluster is None):
                return self.whole(raw if needed is None else file)
            return self._in_pieces([first if first.is_on_disk and file is raw else Input(file=file)])

    def _fit_together(self, inputs: list[Input], room: float) -> bool:
        """Each file is measured, since one says nothing of another's packing."""
        for source in inputs:
            with source.naming(), source.open() as raw, inflated(raw, self.reading) as file:
                if (room := room - (memory_needed(file, self.reading, self.context.settings) or source.size)) < 0:
                    return False
        return True

    @property
    def _threads(self) -> int:
        budget = self.context.settings.memory_budget()
        return max(min(budget // (8 * piece_bytes_within(budget)), core_count()), 1)

    def _in_pieces(self, inputs: list[Input], *, gathered: bool = False) -> Result:
        from logitd.training.sources.extents import extents_of

        piece_bytes = piece_bytes_within(budget := self.context.settings.memory_budget())
        extents = extents_of(inputs, replace(self.reading, piece_bytes=None if gathered else piece_bytes))
        readers, are_ranges = [extent.pieces for extent in extents], all(extent.rows for extent in extents)
        if gathered:
            return self._on(partial(read_into_memory, readers), None)
        if self.cluster is None:
            return self._on(partial(read_locally, readers, self._threads, again=are_ranges), _STREAMED)
        with needing_extra("dask", "Training on a cluster"):
            from logitd.training.sources.cluster import read_on_workers, read_ranges_on_workers, send_to_workers
        if not all(source.address for source in inputs):
            load = partial(send_to_workers, readers=readers)
        elif are_ranges:
            # A range that is cut from a large row group counts the bytes of all of it.
            size = sum(min(extent.rows.loaded_bytes, piece_bytes) for extent in extents if extent.rows)
            load = partial(read_ranges_on_workers, readers=readers, size=size, budget=budget)
        else:
            load = partial(read_on_workers, readers=readers)
        return self._on_cluster(self.cluster, load, _ON_A_CLUSTER)

    def dask_frame(self, frame: Any) -> Result:
        """Work where the partitions are: on the cluster, or else computed here one at a time."""
        from logitd.training.sources.extents import partition_pieces

        with needing_extra("dask", "Training on a Dask frame"):
            from logitd.training.sources.cluster import adopt_partitions, current_client
        partitions, why = frame.to_delayed(), "A Dask frame is fitted piece by piece"
        readers = [partial(partition_pieces, number, self.reading) for number in range(len(partitions))]
        if (cluster := current_client() if self.cluster is None else self.cluster) is not None:
            return self._on_cluster(cluster, partial(adopt_partitions, partitions=partitions, readers=readers), why)
        computing = [partial(_computed, read, partition) for read, partition in zip(readers, partitions, strict=True)]
        return self._on(partial(read_locally, computing, self._threads, again=False), why)

    def _on(self, load: Callable[[], Dataset], why: str | None) -> Result:
        from logitd.training.sources.piecewise import PiecewiseTable

        return self._work_on(PiecewiseTable(load, self.options, self.context, why))

    def _on_cluster(self, cluster: Any, load: Callable[[Any], Dataset], why: str, attempts: int = _ATTEMPTS) -> Result:
        from logitd.training.sources.cluster import LostRowsError, connected

        try:
            with connected(cluster) as client:
                return self._on(partial(load, client), why)
        except LostRowsError:
            if attempts == 1:
                raise
        return self._on_cluster(cluster, load, why, attempts - 1)


def _computed(read: Callable[[Any], Any], partition: Any) -> Any:
    return read(partition.compute())


@contextmanager
def _explaining_full_disk() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        raise StoreError(f"The rows cannot be kept in TMPDIR: {error.strerror}; give it more room.") from error
