"""The ways to train on a table that comes in pieces."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from logitd.errors import InvalidInputError, needing_extra
from logitd.model.model import Model
from logitd.options import TrainOptions
from logitd.parallel import core_count
from logitd.streaming.disk import read_locally
from logitd.streaming.fitting import fit_shelf, refuse_whole_table_options
from logitd.streaming.inputs import Input
from logitd.streaming.scattered import Shelf
from logitd.streaming.survey import Atlas
from logitd.streaming.units import Piece, aligned, to_piece, units_of
from logitd.tables.pieces import concatenate
from logitd.tables.reading import Reading
from logitd.training import pipeline
from logitd.training.pipeline import Context, Trained

_SMALLEST_PIECE, _LARGEST_PIECE = 2**16, 2**25
# A thread holds its piece several times over while it decodes it.
_PIECES_IN_A_THREAD = 8
_ATTEMPTS = 3


@dataclass(frozen=True)
class Run:
    """One training run."""

    options: TrainOptions
    context: Context
    budget: int
    cluster: Any

    @property
    def _piece_bytes(self) -> int:
        return min(max(self.budget // (2 * _PIECES_IN_A_THREAD), _SMALLEST_PIECE), _LARGEST_PIECE)

    @property
    def _threads(self) -> int:
        return max(min(self.budget // (_PIECES_IN_A_THREAD * self._piece_bytes), core_count()), 1)

    def _reading(self, *, is_upload: bool) -> Reading:
        settings = self.context.settings
        # The default limit guards a server. The user's own files are as large as they are.
        limited = is_upload or "max_train_bytes" in settings.model_fields_set
        reading = Reading.of(self.options, settings) if limited else Reading(self.options, settings.max_json_depth)
        return replace(reading, chunk_bytes=self._piece_bytes)

    def in_memory(self, inputs: list[Input], given: Mapping[str, Any]) -> Trained:
        """Join files that fit together."""
        atlas, units = Atlas(), units_of(inputs, Reading.of(self.options, self.context.settings))
        pieces = [piece for unit in units for piece in unit.pieces() if piece.table.height]
        if not pieces:
            raise InvalidInputError("The table has no rows.", "empty_table")
        for piece in pieces:
            atlas.add(piece.key, piece.file, piece.table, piece.table.height)
        atlas.check_complete()
        table = concatenate([aligned(piece.table, atlas.names) for piece in pieces])
        with atlas.naming_files():
            return pipeline.train(table, None, {**given, "feature_names": None}, self.context)

    def of_files(self, inputs: list[Input], *, is_upload: bool) -> Model:
        """Stream files, here or on the cluster."""
        why = "The table is too large for LOGITD_TRAIN_MEMORY and is streamed"
        refuse_whole_table_options(self.options, why if self.cluster is None else "The table is fitted on a cluster")
        units = units_of(inputs, self._reading(is_upload=is_upload))
        readers: list[Callable[[], Iterator[Piece]]] = [unit.pieces for unit in units]
        again = all(unit.span for unit in units)
        if self.cluster is None:
            return fit_shelf(read_locally(readers, self._threads, again=again), self.options, self.context, self.budget)
        with needing_extra("dask", "Training on a cluster"):
            from logitd.streaming.cluster import read_on_workers, send_to_workers
        if any(source.file for source in inputs):
            return self._on_cluster(
                self.cluster, lambda client: send_to_workers(client, (p for read in readers for p in read()))
            )
        return self._on_cluster(self.cluster, partial(read_on_workers, readers=readers, again=again))

    def of_dask_frame(self, frame: Any) -> Model:
        """Fit where the partitions are: on the cluster, or else computed here one at a time."""
        refuse_whole_table_options(self.options, "A Dask frame is fitted piece by piece")
        with needing_extra("dask", "Training on a Dask frame"):
            from logitd.streaming.cluster import adopt_partitions, current_client
        partitions, reading = frame.to_delayed(), self._reading(is_upload=False)
        readers: list[Any] = [partial(_partition_pieces, number, reading) for number in range(len(partitions))]
        if (cluster := current_client() if self.cluster is None else self.cluster) is not None:
            return self._on_cluster(cluster, partial(adopt_partitions, partitions=partitions, readers=readers))
        computing = [partial(_computed, read, partition) for read, partition in zip(readers, partitions, strict=True)]
        return fit_shelf(read_locally(computing, self._threads, again=False), self.options, self.context, self.budget)

    def _on_cluster(self, cluster: Any, shelve: Callable[[Any], Shelf], attempts: int = _ATTEMPTS) -> Model:
        from logitd.streaming.cluster import LostRowsError, connected

        try:
            with connected(cluster) as client:
                return fit_shelf(shelve(client), self.options, self.context, self.budget)
        except LostRowsError:
            if attempts == 1:
                raise
        return self._on_cluster(cluster, shelve, attempts - 1)


def _partition_pieces(number: int, reading: Reading, partition: Any) -> Iterator[Piece]:
    yield to_piece((number, 0), Input("", 0), partition, reading)


def _computed(read: Callable[[Any], Iterator[Piece]], partition: Any) -> Iterator[Piece]:
    return read(partition.compute())
