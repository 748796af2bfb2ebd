"""What is suspect in the table itself."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from mixtura._text import listing, sentence
from mixtura.data.dataset import Dataset
from mixtura.data.outliers import wild_values
from mixtura.data.profile import Profile
from mixtura.families.base import Piece
from mixtura.families.basis import varying_terms
from mixtura.families.design import Design
from mixtura.findings import Finding

FAR = 3.9  # standard deviations: what `wild_values` reports lies farther out, if there is room


def idle_columns(data: Dataset, profile: Profile, names: Sequence[str]) -> Iterator[Finding]:
    """Those that are constant, and those that a class never has."""
    width = len(data.schema)
    as_numbers = replace(data, schema=replace(data.schema, levels=(None,) * width))
    yield from varying_terms(Design.of(as_numbers, range(width)), data).notes
    unseen = (profile.moments.weight == 0) & data.totals.x.varies & (profile.weight > 0)[:, None]
    for k in np.flatnonzero(unseen.any(axis=1)).tolist():
        columns = np.flatnonzero(unseen[k])
        said = (
            f"{sentence(names[k])} has no values in {listing(map(data.schema.label, columns), 4)}, "
            "so what the model expects of it there is a guess."
        )
        yield Finding("no_values", said, column=data.schema.names[columns[0]])


def outliers(data: Dataset, pieces: Iterator[Piece]) -> list[Finding]:
    """Wild values in measurements and counts. They do no harm to bins and levels."""
    x = data.totals.x
    reach = np.maximum(x.high - x.mean, x.mean - x.low) / x.scale
    far = reach > np.minimum(FAR, 0.85 * np.sqrt(np.maximum(x.weight - 1, 0)))
    columns = [
        j
        for family, params, at in pieces
        if far[at].any() and not (family.discrete and family.terms(params)[0].quantity == "p")
        for j in at[far[at]].tolist()
    ]
    return wild_values(data, columns)
