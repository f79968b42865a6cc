"""Which runs are really under way. One whose process was killed stays `STARTED` in Dagster."""

import time

import dagster as dg
from dagster._core.execution.backfill import BulkActionsFilter, BulkActionStatus

from label_pipeline.defs.assets import JOB
from label_pipeline.defs.graph import Graph
from label_pipeline.store.folder import Folder, LocalFolder

# Its value is the output folder, whose lock the command holds for as long as it lives.
COMMAND_LINE = "label_pipeline/command_line"
SILENCE_SECONDS = 15 * 60
_STATUS = dg.DagsterRunStatus
_UNFINISHED = [
    _STATUS.NOT_STARTED,
    _STATUS.QUEUED,
    _STATUS.STARTING,
    _STATUS.STARTED,
    _STATUS.CANCELING,
]


def active_work(instance: dg.DagsterInstance, graph: Graph, folder: Folder) -> str | None:
    """A run or backfill that is at work on these assets, if there is one."""
    if folder.busy():
        return "the run that is writing to the output"
    keys = {graph.key(name) for name in graph.datasets}
    for record in instance.get_run_records(dg.RunsFilter(statuses=_UNFINISHED)):
        run = record.dagster_run
        ours = run.job_name == graph.name(JOB) or keys & _planned_assets(instance, run)
        if ours and not (isinstance(folder, LocalFolder) and _abandoned(instance, record)):
            return f"run {run.run_id[:8]}"
    for backfill in instance.get_backfills(
        BulkActionsFilter(statuses=[BulkActionStatus.REQUESTED])
    ):
        if backfill.job_name == graph.name(JOB) or keys & set(backfill.asset_selection or ()):
            return f"backfill {backfill.backfill_id}"
    return None


def fail_killed_runs(instance: dg.DagsterInstance, folder: Folder) -> None:
    """For the holder of the run lock: any other unfinished command-line run must be dead."""
    if isinstance(folder, LocalFolder):
        killed = dg.RunsFilter(statuses=_UNFINISHED, tags={COMMAND_LINE: folder.root})
        for run in instance.get_runs(killed):
            instance.report_run_failed(run, "Its process ended before it finished.")


def _planned_assets(instance: dg.DagsterInstance, run: dg.DagsterRun) -> set[dg.AssetKey]:
    """A run of a whole job has no selection, and on a team's instance most are not ours."""
    if run.asset_selection or not run.execution_plan_snapshot_id:
        return set(run.asset_selection or ())
    return set(instance.get_execution_plan_snapshot(run.execution_plan_snapshot_id).asset_selection)


def _abandoned(instance: dg.DagsterInstance, record: dg.RunRecord) -> bool:
    """Given that no lock is held, as one always is while a step works."""
    run = record.dagster_run
    if COMMAND_LINE in run.tags:
        return True
    if run.status == _STATUS.QUEUED:
        return False
    latest = instance.get_records_for_run(run.run_id, limit=1, ascending=False).records
    heard_at = latest[0].timestamp if latest else record.create_timestamp.timestamp()
    return time.time() - heard_at > SILENCE_SECONDS
