"""`label-pipeline ui`: Dagster's webserver and daemon on the instance that `run` uses."""

import os
import signal
import socket
import sys
from typing import NoReturn

from label_pipeline.config.pipeline import CONFIG_VARIABLE, Config
from label_pipeline.defs.instance import instance_home
from label_pipeline.defs.project import build_definitions
from label_pipeline.errors import ConfigError

HOST = "127.0.0.1"  # The UI has no login.


def serve(config: Config, port: int) -> NoReturn:
    """Becomes `dagster dev`, so that a signal to this process reaches it."""
    build_definitions(config.path)  # A mistake is better shown here than in the browser.
    try:
        socket.create_server((HOST, port)).close()
    except OSError:
        raise ConfigError(f"Port {port} is taken. Choose another with --port.") from None
    environment = os.environ | {
        "DAGSTER_HOME": str(instance_home(config)),
        CONFIG_VARIABLE: str(config.path),
        "PYTHONWARNINGS": "ignore:Function `dev_command` is superseded",
    }
    print(f"Starting the Dagster UI at http://{HOST}:{port} (Ctrl+C stops it).", flush=True)
    command = [sys.executable, "-m", "dagster", "dev", "--host", HOST, "--port", str(port)]
    command += ["--module-name", "label_pipeline.defs.definitions", "--log-level", "warning"]
    # A script's background job ignores SIGINT, and Dagster would then ignore SIGTERM as well.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    os.execve(sys.executable, command, environment)
