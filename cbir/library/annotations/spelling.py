"""Notice a label that is probably another one, typed in a different case."""

import unicodedata
from collections import defaultdict
from collections.abc import Collection


def case_clashes(before: Collection[str], after: Collection[str]) -> dict[str, str]:
    """Map each label that a change brought in to one that differs from it only by case.

    So does one whose accents are coded in another way, as macOS codes those of folders.
    """
    spellings = defaultdict(list)
    for label in sorted(after, key=lambda label: (label not in before, label)):
        spellings[unicodedata.normalize("NFC", label).casefold()].append(label)
    return {
        label: first
        for first, *others in spellings.values()
        for label in others
        if label not in before
    }
