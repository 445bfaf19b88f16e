"""Tells text from other bytes, since an Example stores both alike."""

import re

# Text has none of these. It may have tabs, line ends and a terminal's escapes.
CONTROLS = re.compile(rb"[\0-\x08\x0e-\x1a\x1c-\x1f]")
