"""Bars to volatility. Each partition starts from the state that the one before it left."""

from label_pipeline.core.blocks import Block
from label_pipeline.core.volatility import volatility
from label_pipeline.schemas import VOLATILITY_VALUES
from label_pipeline.stages.catalog import Step
from label_pipeline.stages.stage import Output, Slab, Stage, Tape, own_partitions
from label_pipeline.stages.survey import Survey
from label_pipeline.store.carry import Carry


class VolatilityStage(Stage):
    def __init__(self, survey: Survey, step: Step) -> None:
        super().__init__(survey, step, VOLATILITY_VALUES)
        self._bars = Tape(survey, step.upstream[0], ["adj_close"])
        self._slab: Slab | None = None

    def compute(self, partition: int, last: int, carry: Carry) -> Output:
        if self._slab is None or not self._slab.serves(partition, carry):
            own = own_partitions(self._bars, partition, last)
            self._slab = Slab(own, {n: self._bars.block(n) for n in own}, carry, stateful=True)
        bars = self._slab.block.take_rows(self._slab.rows(partition))
        method, window = self.settings.vol_adj, self.settings.window
        assert method and window
        values = volatility(bars.values["adj_close"], method, window, carry.state)
        carry.note(bars.present)
        block = Block(bars.times, bars.symbols, bars.present, {"volatility": values})
        block_if_any = block if bars.present.any() else None
        return Output(block_if_any, (partition, partition), cells=bars.present.size)
