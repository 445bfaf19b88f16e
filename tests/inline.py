"""Runs the real graph on lists in this process. Beam would add a second to each build."""

import functools
import pickle
from types import SimpleNamespace

from transforms.core.summary import merged
from transforms.execution.bundles import handed_over
from transforms.execution.tasks import _DELETING, run_task


class InlineFlow:
    """A `graph.Flow`. Like a runner it keeps no order, and on a cluster it pickles each element."""

    runs_once = False

    def __init__(self, job):
        self.job = job

    def stage(self, name, stage, items, *known):
        return stage(self, items, *known)

    def of(self, job):
        return type(self)(job)

    def start(self, pipeline):
        return [b""]

    def one(self, items):
        (only,) = items or [None]
        return only

    def all(self, items):
        return items[::-1]

    def once(self, items, function, *known):
        self.job.begin_task()
        return self._sent([function(item, *known, self.job) for item in items])

    def each(self, items, function, *known, hint=None):
        made = self.work(items, function, *known)
        assert not made.summary and not made.blocks
        return made.items

    def work(self, items, function, *known, progress=""):
        outputs = {"items": [], "summary": [], "blocks": []}
        for item in items:
            for tag, result in run_task(function, [item, *known], self.job, self.runs_once):
                outputs[tag].append(result)
        _DELETING.submit(int).result()  # so that a step that reads a spent file always fails
        return SimpleNamespace(**self._sent(outputs))

    def share(self, items, name):
        return items[::-1]

    def group(self, pairs, name, hint=None):
        groups = {}
        for key, value in pairs:
            groups.setdefault(key, []).insert(0, value)
        return list(groups.items())

    def concat(self, *items):
        return [item for some in items for item in some]

    def merge(self, *summaries):
        every = [summary for some in summaries for summary in some]
        return [functools.reduce(merged, reversed(every))] if every else []

    def _sent(self, value):
        return pickle.loads(pickle.dumps(value)) if self.job.cluster else value


class LocalFlow(InlineFlow):
    """Like the local pool, it repeats no task, so each deletes what it has used."""

    runs_once = True

    def work(self, items, function, *known, progress=""):
        made = super().work(items, function, *known)
        if progress:  # as if two workers had taken turns
            sums = self.merge(made.summary[::2]) + self.merge(made.summary[1::2])
            made.summary = [handed_over(one, self.job) for one in sums]
        return made
