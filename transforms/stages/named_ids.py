"""Class ids keep their names through the user's function only where it leaves them as they were."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from schemas.kinds import Tensor

from ..core.batch import Heading
from ..core.errors import Reject
from ..core.findings import some_of
from ..core.summary import Notes, Seen, note
from ..inference.class_ids import CLASS_NAMES_DROPPED
from ..job.inherited import Inherited
from ..parsing.objects import flatten


class NamedIds:
    """The ids that one input has, before the function may change them."""

    def __init__(self, heading: Heading, source: str, values: Mapping[str, Any]) -> None:
        self._heading, self._source = heading, source
        keys = (key for key in heading.categories if heading.roles.get(key) == "class_ids")
        self._given = {key: copy.copy(values.get(heading.names[key])) for key in keys}

    def follow(
        self, made: Sequence[dict[str, Any] | Reject], notes: Notes, inherited: Inherited
    ) -> None:
        """Compares them with those of the records that the function made."""
        for key, value in self._given.items():
            name, records = self._heading.names[key], [x for x in made if isinstance(x, dict)]
            as_given = repr(flatten({name: value})[name])
            if any(name not in one or repr(one[name]) != as_given for one in records):
                self._drop(key, notes)
            elif isinstance(value, np.ndarray) and not isinstance(
                inherited.feature_of(key), Tensor
            ):
                for one in records:  # a list may have classes, and a tensor may not
                    one |= flatten({name: value.tolist()})

    def drop_all(self, notes: Notes) -> None:
        for key in self._given:
            self._drop(key, notes)

    def _drop(self, key: str, notes: Notes) -> None:
        if (CLASS_NAMES_DROPPED, key) not in notes:
            names = some_of(self._heading.categories[key])
            note(notes, CLASS_NAMES_DROPPED, Seen(0, 0, self._source, None, names), key)
