"""The labelling method behind each `kind`."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from label_pipeline.core.batch import Batch, Labels, State
from label_pipeline.core.fixed_horizon import label_fixed_horizon
from label_pipeline.core.tail_sets import label_tail_sets

if TYPE_CHECKING:
    from label_pipeline.config.label_sets import LabelSettings

_METHODS: dict[str, Callable[[Any, Batch, State], Labels]] = {
    "fixed_horizon": label_fixed_horizon,
    "tail_sets": label_tail_sets,
}


def label_batch(settings: "LabelSettings", batch: Batch, state: State) -> Labels:
    """Label the first `batch.rows` bars, continuing from `state` and updating it.

    Results and state are the same, bit for bit, however the bars are cut into batches.
    """
    # A window or a state that the settings do not declare is not tracked by the manifest, so a
    # method that used it would give stale labels, or ones that depend on the cut.
    if not settings.window_user():
        settings = settings.model_copy(update={"window": None})
    kept = state if settings.looks_back() else State()
    labels = _METHODS[settings.kind](settings, batch, kept)
    if kept is not state and (kept.by_symbol or kept.pooled):
        raise TypeError(f"{settings.kind} keeps state, so its `looks_back` must be true")
    return labels
