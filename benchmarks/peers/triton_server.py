"""Starts the Triton server that PyTriton ships, on a folder of models for its Python backend.

Models that PyTriton itself binds would take one more hop, to this process.
"""

import argparse
from pathlib import Path

from pytriton.triton import Triton, TritonConfig

if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    for argument in ("folder", "--host", "--port"):
        parser.add_argument(argument)
    given = parser.parse_args()
    config = TritonConfig(
        model_repository=Path(given.folder),
        http_address=given.host,
        http_port=int(given.port),
        http_thread_count=1,
        allow_grpc=False,
        allow_metrics=False,
    )
    with Triton(config=config) as triton:
        triton.serve()
