"""`mlserver start` at its fastest on one core, and on the given address alone. Runs in MLServer's environment."""

import argparse
import os
import sys

from mlserver.cli import main

if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    for argument in ("folder", "--host", "--port"):
        parser.add_argument(argument)
    given = parser.parse_args()
    settings = {
        "HOST": given.host,
        "HTTP_PORT": given.port,
        "GRPC_PORT": "0",
        "METRICS_ENDPOINT": "",
        "PARALLEL_WORKERS": "0",
        "DEBUG": "false",
        "GZIP_ENABLED": "false",
    }
    os.environ.update({f"MLSERVER_{name}": value for name, value in settings.items()})
    os.chdir(given.folder)
    sys.argv[1:] = ["start", "."]
    main()
