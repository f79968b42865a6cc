"""What `workspace.yaml`, `dg dev` and `label-pipeline ui` load."""

import dagster as dg

from label_pipeline.config.pipeline import default_config_path
from label_pipeline.defs import build_definitions


@dg.definitions
def defs() -> dg.Definitions:
    # A process for each step would spend longer on imports than on labels.
    engine = dg.Definitions(
        executor=dg.in_process_executor,
        loggers={"console": dg.colored_console_logger.configured({"log_level": "INFO"})},
    )
    return dg.Definitions.merge(build_definitions(default_config_path()), engine)
