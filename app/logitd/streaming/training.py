"""The one way in to training: chooses between memory, scratch files and a cluster."""

import os
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from logitd.errors import InvalidInputError
from logitd.options import TrainOptions
from logitd.streaming.inputs import Input, find_inputs
from logitd.streaming.sizing import COPIES, cell_bytes, memory_budget
from logitd.tables.reading import Reading
from logitd.tables.submission import plain_options
from logitd.training import pipeline
from logitd.training.pipeline import Context, Trained


def train(data: Any, outcomes: Any, given: Mapping[str, Any], context: Context, cluster: Any = None) -> Trained:
    """Train on anything. `cluster` is a scheduler's address or a Dask client, and by default LOGITD_CLUSTER."""
    is_path, is_dask = isinstance(data, str | os.PathLike), hasattr(data, "to_delayed")
    plain = plain_options(given)
    is_whole = outcomes is None and all(plain[name] is given[name] for name in given)
    if not (is_whole and (is_path or is_dask or hasattr(type(data), "seek"))):
        if cluster is not None or is_dask:
            raise InvalidInputError("A cluster takes files or one Dask frame, with the outcome as a column.")
        return pipeline.train(data, outcomes, given, context)
    options = TrainOptions.parse(plain)
    context.progress("reading", 0.0)
    cluster = context.settings.cluster if cluster is None else cluster
    from logitd.streaming.runs import Run

    run = Run(options, context, memory_budget(context.settings), cluster)
    if is_dask:
        return Trained(run.of_dask_frame(data), options.promote)
    with ExitStack() as stack:
        inputs = find_inputs(data) if is_path else [Input("", 0, data)]
        first = inputs[0]
        file = stack.enter_context(first.open())
        size = cell_bytes(file, Reading.of(options, context.settings))
        if (
            first.file is not None
            or (first.is_remote and cluster is None)
            or not (first.is_remote or Path(first.name).is_file())
        ):
            # An upload, a download or a pipe can be had only once.
            inputs[0] = replace(first, file=file)
        if size is not None:
            size *= sum(source.size for source in inputs) / first.size if first.size else 1
        too_large = size is not None and (
            COPIES * size > run.budget or (is_path and size > context.settings.max_train_bytes)
        )
        if len(inputs) == 1 and not first.constants and (size is None or not (too_large or cluster is not None)):
            return pipeline.train(file, None, given, context)
        if too_large or cluster is not None:
            return Trained(run.of_files(inputs, is_upload=not is_path), options.promote)
        return run.in_memory(inputs, given)
