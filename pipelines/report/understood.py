"""Words what a build took its input to be."""

from collections import Counter
from collections.abc import Iterator

from schemas.errors import escaped, listed, quoted
from schemas.kinds import Kind, Objects
from transforms.annotations.splits import SPLITS_FOUND
from transforms.checks.classes import class_counts, is_quantity
from transforms.core.findings import count_of
from transforms.job.job import Job
from transforms.job.understood import Classes, Understood
from transforms.sources.csv import dialect
from transforms.sources.spool import SUFFIX
from transforms.stages.gate import Verdict
from transforms.stats.measure import has_classes

_MOST_CLASSES = 1000  # of one feature, so that an outcome stays small; report.json has them all
_DIALECT = {
    dialect.DELIMITER: "separated by {}",
    dialect.NO_HEADER: "no header",
    dialect.TITLE_SKIPPED: "a title above the header",
    dialect.COMMENTS_SKIPPED: "comments above the table",
    dialect.SINGLE_QUOTES: "single quotes",
    dialect.DECIMAL_COMMA: "decimal commas",
}


def understood(verdict: Verdict, job: Job) -> Understood:
    schema = verdict.plan.schema
    classed = (kind for kind in schema.features if has_classes(kind) and not is_quantity(kind))
    return Understood(
        input="; ".join(_input(verdict, job)),
        splits="; ".join(_splits(verdict, job)) or "all in train, since no split was asked for",
        features={kind.name: kind.describe() for kind in schema.features},
        targets=schema.targets,
        classes={kind.name: _classes(kind, verdict, job) for kind in classed},
    )


def _input(verdict: Verdict, job: Job) -> Iterator[str]:
    account = verdict.plan.account
    is_spooled = not account.files or account.files.endswith(SUFFIX)
    yield "records from Python" if is_spooled else escaped(account.files)
    if job.settings.limit:
        yield f"at most {count_of(job.settings.limit, 'input')} taken"
    for finding, words in _DIALECT.items():
        if seen := account.notes.get((finding, None)):
            yield words.format(seen.text)
    for join in job.settings.join:
        yield f"joined to {escaped(join.path)} by {quoted(join.ours)}"
    if code := job.loaded.code:
        yield f"through the function {escaped(code.name)}"


def _splits(verdict: Verdict, job: Job) -> Iterator[str]:
    plan, settings = verdict.plan, job.settings
    if plan.account.in_split_folder:
        yield f"from the names of folders or files, as in {escaped(plan.account.in_split_folder)}"
    if seen := plan.account.notes.get((SPLITS_FOUND, None)):
        yield f"from {escaped(seen.text)}"
    if any(one.split for one in settings.each_input()):
        yield "as named for each input"
    if settings.split_column:
        yield f"from the column {quoted(settings.split_column)}"
    if settings.split_at:
        yield f"by the order of {listed(settings.split_at)}"
    if cuts := plan.division.cuts:
        key = settings.group_by or settings.key
        images = cuts.rule and set(cuts.rule.columns.values()) == {"image"}
        hashed = listed(key) if key else f"each {plan.noun if images else 'record'}"
        strata = f", within each class of {quoted(cuts.stratum)}" if cuts.stratum else ""
        yield f"by a hash of {hashed}{strata}"


def _classes(kind: Kind, verdict: Verdict, job: Job) -> Classes:
    counts: Counter[object] = class_counts(verdict.evidence.figures[kind.name])
    names = getattr(kind, "classes", None) or range(getattr(kind, "num_classes", 0))
    names = [name for name in names if name != ""]
    shown = set(sorted(names, key=lambda name: -counts[name])[:_MOST_CLASSES])
    shown = {name for name in shown if counts[name] or not isinstance(kind, Objects)}
    encoder = verdict.plan.encoders[verdict.plan.schema.features.index(kind)]
    origin = "the column's values"
    if isinstance(kind, Objects):
        origin = "the annotations"
    elif getattr(encoder, "classes", ()):
        origin = "the given list" if job.settings.classes or job.loaded.schema else "the metadata"
    elif job.loaded.code:
        origin = "the function's results"
    elif any(f"{{{kind.name}}}" in (one.path_pattern or "") for one in job.settings.each_input()):
        origin = "the files' paths"
    elif verdict.plan.account.in_class_folder and encoder.columns == ("label",):
        origin = "the folders' names"
    return Classes(origin, len(names), {str(name): counts[name] for name in names if name in shown})
