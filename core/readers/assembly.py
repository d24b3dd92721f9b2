"""From what a reader hands over, or a user's arrays, to checked `Data`."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pairsmith.core._utils.errors import InputError, listing
from pairsmith.core.data import arrays, dataset
from pairsmith.core.data.holders import as_frame, require_aligned
from pairsmith.core.data.images import Images
from pairsmith.core.data.outliers import described, wild_places
from pairsmith.core.data.source import NO_BACKBONE, Source
from pairsmith.core.readers import grouping, windows
from pairsmith.core.readers.giveaways import without_giveaways
from pairsmith.core.readers.missing import require_trained_columns, with_absent_views
from pairsmith.core.readers.recordings import as_recordings, given_domains
from pairsmith.core.readers.rows import Rows
from pairsmith.core.readers.side_information import with_factors, with_side_information
from pairsmith.core.readers.splitting import given_strata, with_given_split, with_split, with_split_numbers
from pairsmith.core.readers.views import side_by_side, with_views
from pairsmith.core.vision.pictures import ImageSet, image_set_of


class Data(dataset.Data):
    # The public class. Its constructors need the readers, which the rest of the program does without.
    __doc__ = dataset.Data.__doc__

    @classmethod
    def from_arrays(
        cls,
        x: ArrayLike | Sequence[Any],
        factors: ArrayLike | None = None,
        domains: ArrayLike | None = None,
        labels: ArrayLike | None = None,
        layout: str | None = None,
        *,
        window: int | None = None,
        intervened: ArrayLike | None = None,
        graph: ArrayLike | None = None,
        blocks: ArrayLike | None = None,
        nuisance: ArrayLike | None = None,
        feature_names: Sequence[str] | None = None,
        factor_names: Sequence[str] | None = None,
        groups: ArrayLike | None = None,
        backbone: str | None = None,
        weights: str | os.PathLike[str] | None = None,
        image_size: int | None = None,
        pooling: str | None = None,
        split: ArrayLike | None = None,
        stratify: ArrayLike | str | None = None,
        periodic: Mapping[Any, float] | str | None = None,
        categorical: Sequence[str | int] | str | None = None,
    ) -> "Data":
        """Check and copy arrays or tensors.

        Args:
            x: `[samples, features]`, or `[samples, slots, features]` with a `layout`. In place of features, it
                can hold images (arrays, paths or PIL images) or latent frames `[4, height, width]`. NaN is a missing
                cell, and a row of NaN a missing view. With layout "time", it can be a list of trials of unequal
                length; then each other argument has an entry for each trial, with one value or a row for each step.
            factors: True factors, per sample or per slot. They score and never train. A row that is all
                NaN is unlabelled. A column of words is categorical, as is a pandas categorical.
            domains: A number or name per sample or per slot. With views, the view is the default domain.
            labels: Classes or values for the `target` task, per sample or per slot. None, NaN or empty text
                leaves a row without one, and so does -1 among classes numbered from 0.
            layout: "single", "views" or "time".
            window: Cut trials, or one recording `[steps, features]`, into windows of this many steps. For trials of
                unequal length, the default is 16, or less if they are short.
            intervened: For before/after pairs, which factors were intervened on, `[samples, factors]`. For a time
                series, which were on the way into each step, `[samples, steps, factors]`.
            graph: True edges `[cause, effect]`, or `[lag + 1, cause, effect]` with lag 0 first.
            blocks: A block number for each factor.
            nuisance: True variables that the code should not hold, shaped like `factors`.
            groups: A number or name per sample, such as its subject. A group is never split. By default, copies
                and neighbours that depend on each other stay together; "" splits sample by sample.
            backbone, weights, image_size, pooling: How images become features; see `read_data`. The backbone "none"
                keeps the pixels.
            split: Your own split: "train", "val" or "validation", or "test" for each sample.
            stratify: Classes that keep their share in each split: one per sample, or a factor's name, "labels"
                or "domains".
            periodic: The period of each factor that wraps around, by its name or column number: `{"yaw": 360}`.
            categorical: The factors whose numbers only name categories, by name or column number.
            feature_names, factor_names: By default, those of a data frame's columns. Unless `feature_names` is
                given, row numbers and copies of a factor or label in `x` are not observed.

        Returns:
            The data, with its split drawn unless one is given.

        Raises:
            InputError: If shapes or indexes disagree, or a value is missing or not finite where it must not be.
        """
        options = {"layout": layout, "backbone": backbone, "weights": weights, "image_size": image_size}
        options["pooling"] = pooling
        rows = _given(
            options | {"window": window, "periodic": periodic, "categorical": categorical},
            groups,
            stratify,
            x=x,
            factors=factors,
            domains=domains,
            labels=labels,
            intervened=intervened,
            graph=graph,
            blocks=blocks,
            nuisance=nuisance,
            feature_names=feature_names,
            factor_names=factor_names,
            split=split,
            named=feature_names is not None,
        )
        return assemble(as_recordings(rows), [])

    @classmethod
    def from_views(
        cls,
        views: Sequence[ArrayLike] | Mapping[str, ArrayLike],
        factors: ArrayLike | None = None,
        domains: ArrayLike | None = None,
        labels: ArrayLike | None = None,
        *,
        factor_names: Sequence[str] | None = None,
        groups: ArrayLike | None = None,
        split: ArrayLike | None = None,
        stratify: ArrayLike | str | None = None,
        periodic: Mapping[Any, float] | str | None = None,
        categorical: Sequence[str | int] | str | None = None,
    ) -> "Data":
        """Views of the same samples that have different features, such as two sensors or two modalities.

        Each view gets its own input and output layer around the shared model. The other arguments are those of
        `from_arrays`.

        Args:
            views: An array or data frame `[samples, its own features]` for each view. A dict names them; those
                of a list are called "0", "1" and so on. A row of NaN is a view that its sample lacks.

        Returns:
            Data of layout "views", with a slot for each view.

        Raises:
            InputError: If there are fewer than two views, they differ in length, or `from_arrays` would refuse.
        """
        options = {"periodic": periodic, "categorical": categorical}
        known = {"factors": factors, "domains": domains, "labels": labels, "split": split}
        rows = _given(options, groups, stratify, x=None, factor_names=factor_names, **known)
        named = _by_name("views", views)
        require_aligned(**rows.per_row(), **{f"views[{name}]": each for name, each in named.items()})
        return assemble(side_by_side(rows, {name: (each, None) for name, each in named.items()}), [])

    @classmethod
    def from_domains(
        cls,
        domains: Sequence[ArrayLike] | Mapping[str, ArrayLike],
        factors: Sequence[ArrayLike] | Mapping[str, ArrayLike] | None = None,
        labels: Sequence[ArrayLike] | Mapping[str, ArrayLike] | None = None,
        layout: str | None = None,
        *,
        window: int | None = None,
        factor_names: Sequence[str] | None = None,
        groups: Sequence[ArrayLike] | Mapping[str, ArrayLike] | None = None,
        split: Sequence[ArrayLike] | Mapping[str, ArrayLike] | None = None,
        periodic: Mapping[Any, float] | str | None = None,
        categorical: Sequence[str | int] | str | None = None,
    ) -> "Data":
        """Recordings that each have their own channels, such as sessions with other neurons, for one shared model.

        The other arguments are those of `from_arrays`, with an entry for each recording where they have rows.

        Args:
            domains: An array or data frame `[samples, its own channels]` for each recording. A dict names them;
                those of a list are called "0", "1" and so on.

        Returns:
            Data with a column for every channel of every recording, in which those of other recordings are missing.
            Each recording keeps its share of every split.

        Raises:
            InputError: If there are fewer than two recordings, or `from_arrays` would refuse.
        """
        sessions = _by_name("domains", domains)
        if len(sessions) < 2:
            raise InputError("Give two or more domains. One recording alone goes to from_arrays.")
        known: dict[str, Any] = {"factors": factors, "labels": labels, "groups": groups, "split": split}
        for name, values in known.items():
            if isinstance(values, Mapping):
                if (entries := _by_name(name, values)).keys() != sessions.keys():
                    raise InputError(f"{name} must have the keys of the domains: {listing(sessions)}.")
                known[name] = [entries[session] for session in sessions]
        options = {"layout": layout, "window": window, "periodic": periodic, "categorical": categorical}
        rows = _given(
            options, stratify="domains" if split is None else None, x=None, factor_names=factor_names, **known
        )
        data = assemble(given_domains(rows, sessions), [])
        if data.domain_count < len(sessions):
            raise InputError("Some domain is too short to fill a window. Lower window, or leave that domain out.")
        return replace(data, value_names={**data.value_names, "domains": tuple(sessions)})


def _by_name(name: str, given: Any) -> dict[str, Any]:
    if not isinstance(given, Mapping | list | tuple):
        raise InputError(f"{name} must be a list or a dict of arrays, not {type(given).__name__}.")
    return {str(key): each for key, each in (given.items() if isinstance(given, Mapping) else enumerate(given))}


def _given(options: dict[str, Any], groups: Any, stratify: Any, **values: Any) -> Rows:
    """Return a user's arrays as rows. Text in place of `groups` or `stratify` is an option, as it is for a file."""
    if isinstance(stratify, str):
        options["stratify"], stratify = stratify, None
    if isinstance(groups, str) and not groups:
        options["group"], groups = "", None
    return Rows(Source.of("", **options), groups=groups, stratify=stratify, **values)


def _as_samples(rows: Rows, notes: list[str]) -> Rows:
    source = rows.roles
    if windows.is_wanted(rows):
        rows = windows.cut(rows, notes)
    elif rows.id is not None:
        rows = grouping.fold(rows, notes)
    return grouping.subset(rows, source.subset, notes) if source.subset else rows


def _image_set(rows: Rows, slotted: bool) -> ImageSet | None:
    banded = rows.roles.backbone == NO_BACKBONE
    image_set = ImageSet(rows.pictures, rows.x) if rows.pictures else image_set_of(rows.x, slotted, not banded, banded)
    if image_set and not slotted and image_set.numbers.ndim == 2 and image_set.numbers.shape[1] > 1:
        first = next(image_set.pictures(image_set.numbers[0, :1]))
        if first.is_array and len(shape := first.values().shape) == 2:
            raise InputError(
                f"x holds {[image_set.numbers.shape[1], *shape]} for each sample. If that is one image, a backbone "
                f"takes only 1, 3 or 4 channels: train on all its bands with --backbone {NO_BACKBONE}. If it is "
                "several grey images, say what they are: layout 'views' or 'time' (--layout)."
            )
    return image_set


def _observed(x: Any, rows: Rows, slots_are: str | None) -> Data:
    """Return the checked observations alone."""
    values, frame = arrays.observations(x)
    names = arrays.names("feature_names", rows.feature_names, rows.x, values.shape[-1], "x")
    has_names = rows.feature_names is not None or as_frame(rows.x) is not None
    return Data(
        values,
        arrays.layout_of(len(rows.views) or values.shape[1], slots_are),
        names,
        frame=frame,
        protocol=rows.protocol,
        layer=rows.layer,
        own_names=has_names and rows.own_names and arrays.are_own(names, stem=""),
    )


def assemble(rows: Rows, notes: list[str]) -> Data:
    """Return `rows` as checked and split data. `notes` gains a sentence for each thing that was decided."""
    require_aligned(**rows.per_row())
    rows, source = _as_samples(with_split_numbers(rows), notes), rows.roles
    layout = source.layout or rows.layout
    image_set = _image_set(rows, slotted=layout in ("views", "time"))
    if image_set is None:
        if source.backbone or source.weights or source.image_size or source.pooling:
            raise InputError("This data holds no images, so it has no use for a backbone, its weights or size.")
        data = _observed(rows.x, rows, layout)
        if len(cells := wild_places(data.x)):
            where = described(cells, data.x, data.feature_names, rows.place)
            notes.append(f"Some observations are extreme outliers: {where}.")
    else:
        # Images stand as their numbers until all else has been checked, since their features take long.
        data = _observed(image_set.numbers[..., None], replace(rows, x=None, feature_names=None), layout)
    if rows.views:
        data = with_views(data, rows.views)
    data = with_absent_views(data, rows)
    data = with_given_split(with_side_information(with_factors(data, rows, notes), rows, notes), rows)
    strata = given_strata(data, rows)
    if source.score:
        data = data.scoring(source.score)
    if image_set is not None:
        data = _with_features(data, replace(image_set, numbers=image_set.numbers.reshape(data.x.shape[:2])), source)
    elif not (rows.named or source.observations or rows.views or data.frame):
        data = without_giveaways(data, notes)
    data = with_split(data, rows, strata, notes)
    require_trained_columns(data, notes)
    return replace(data, notes=tuple(dict.fromkeys(notes)))


def _with_features(data: Data, image_set: ImageSet, source: Source) -> Data:
    from pairsmith.core.vision.extraction import Extractor, backbone_for, extract  # brings in torch
    from pairsmith.core.vision.pixels import training_pixels

    if source.backbone == NO_BACKBONE:
        source.refuse(f"--backbone {NO_BACKBONE}", "weights", "pooling")
        features, card = training_pixels(image_set, source.image_size)
        images = Images(card, np.zeros(0))
    else:
        backbone = backbone_for(image_set, source)
        (features,), digests = extract(image_set, backbone)
        images = Images(backbone.card, digests, Extractor(image_set, backbone))
    return replace(
        data,
        x=features,
        feature_names=arrays.names("feature_names", None, None, features.shape[-1], "x"),
        frame=images.card.output if len(images.card.output) == 3 else (),
        images=images,
    )
