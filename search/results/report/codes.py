"""Finding out from validation data what a model's codes mean."""

import io
import math
from collections.abc import Iterator

import numpy as np
import torch
from PIL import Image

from pairsmith.core._utils.errors import InputError
from pairsmith.core.data.dataset import Data
from pairsmith.core.data.statistics import mean_filled, standardise
from pairsmith.core.data.truth import scored_rows
from pairsmith.core.encoders.pixels import PixelEncoder
from pairsmith.core.metrics.factors import match
from pairsmith.core.metrics.resampling import subsample
from pairsmith.core.metrics.scored import Scored
from pairsmith.core.vision.extraction import Extractor
from pairsmith.search.results.stored_search import CodeDescription, Scatter, Strip, Traversal
from pairsmith.trials.export.representation import Representation
from pairsmith.trials.training.codes import encode

ROWS = 200
MOST_PANELS = 12
MOST_FEATURES = 16
MOST_SHUFFLED = 256
LINES = 3
FRAME_SIDE = 32
#: The images among which those along a code are picked.
IMAGES = 1000
#: The pictures in a row, and the side of each in pixels.
STOPS, SIDE = 7, 64
FRAMES_WITH_KEYPOINTS = 4


def _side_by_side(pictures: list[np.ndarray]) -> bytes:
    squares = [np.asarray(Image.fromarray(each).resize((SIDE, SIDE), Image.Resampling.BOX)) for each in pictures]
    Image.fromarray(np.hstack(squares)).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def _as_pictures(rows: np.ndarray, data: Data) -> np.ndarray:
    """Return rows of frames as bytes `[rows, height, width, RGB]`: their first three channels, or one in grey."""
    low, high = np.nanquantile(data.x[data.splits.validation[:20], 0], [0.001, 0.999])
    channels = np.minimum(range(3), data.frame[0] - 1)
    pixels = rows.reshape(-1, *data.frame)[:, channels].transpose(0, 2, 3, 1)
    return np.interp(np.nan_to_num(pixels, nan=low), [low, high], [0, 255]).astype(np.uint8)


def _observed(data: Data, sample: int, slot: int) -> np.ndarray:
    """Return one observation as a picture. Behind a backbone's features, that is the image that they came from."""
    extractor = data.images and data.images.extractor
    if not isinstance(extractor, Extractor):
        return _as_pictures(data.x[sample, slot], data)[0]
    number = extractor.image_set.numbers.reshape(data.samples, -1)[sample, slot]
    pixels = next(extractor.image_set.pictures(np.array([number]))).pixels()
    return pixels if pixels.dtype == np.uint8 else (255 * pixels).astype(np.uint8)


def _along(codes: np.ndarray, code: int) -> list[int]:
    """Return rows whose `code` rises from the lowest seventh to the highest, and whose other codes are typical."""
    unusual = np.square(standardise(np.delete(codes, code, axis=1))).sum(1)
    stretches = np.array_split(np.argsort(codes[:, code]), min(STOPS, len(codes)))
    return [int(rows[unusual[rows].argmin()]) for rows in stretches]


def _ordered_images(data: Data, samples: np.ndarray, slots: np.ndarray, codes: np.ndarray, code: int) -> Strip:
    return Strip(png=_side_by_side([_observed(data, samples[row], slots[row]) for row in _along(codes, code)]))


def _keypoints_on_frames(model: Representation, data: Data, rows: np.ndarray) -> Strip | None:
    """Return a few frames with the places that the encoder reads in them, if it reads any."""
    encoder, rows = model.module.encoder, rows[:FRAMES_WITH_KEYPOINTS]
    if not isinstance(encoder, PixelEncoder):
        return None
    with torch.no_grad():
        found = encoder.keypoints(model.module.scaler(torch.tensor(rows)).unflatten(1, data.frame))
    if found is None:
        return None
    places = (found.numpy() + 1) / 2 * SIDE - 0.5
    places[..., 1] += SIDE * np.arange(len(rows))[:, None]
    return Strip(png=_side_by_side(list(_as_pictures(rows, data))), keypoints=places.tolist())


def _some(count: int) -> np.ndarray:
    return np.random.RandomState(0).permutation(count)[:ROWS]


def _plain(values: np.ndarray) -> list[float]:
    return [float(f"{each:.5g}") for each in values]


def _spread(values: np.ndarray) -> np.ndarray:
    """Return each column's standard deviation, or infinity for a constant one, so that it counts as never moving."""
    return np.where((sds := values.std(0, dtype=np.float64)) > 0, sds, np.inf)


def _scatters(model: Representation, data: Data) -> list[Scatter]:
    rows, truth = scored_rows(data, data.splits.validation)
    if not truth.names:
        return []
    codes, shown = encode(model.module, rows), _some(len(rows))
    matched = [(factor, code) for factor, code in enumerate(match(Scored(codes, truth).strengths.table)) if code >= 0]
    return [
        Scatter(
            factor=truth.names[factor],
            code=code,
            factor_values=truth.factors[shown, factor].tolist(),
            code_values=_plain(codes[shown, code]),
        )
        for factor, code in matched[:MOST_PANELS]
    ]


def _moves(model: Representation, names: tuple[str, ...], rows: np.ndarray, codes: np.ndarray) -> dict[str, np.ndarray]:
    """Return how far each feature moves each code. On wide data, only the best correlated are tried."""
    tried = np.argsort(-np.abs(standardise(mean_filled(rows)).T @ standardise(codes)).max(1))[:MOST_SHUFFLED]
    # Different views take turns in the rows, and a feature moves only the codes of its own.
    moves, turn = {}, len(model.module.shape.views) or 1
    tried = tried[tried < len(names) - len(model.module.shape.views)]
    for feature in np.sort(tried):
        shuffled = rows.copy()
        shuffled[:, feature] = np.roll(rows[:, feature], turn)
        change = np.sqrt(np.square(encode(model.module, shuffled) - codes).mean(0) * turn)
        moves[names[feature]] = change / (math.sqrt(2) * _spread(codes))
    return moves


def _reliance(moves: dict[str, np.ndarray]) -> dict[str, list[float]]:
    """Return the strongest of `moves`. Each code's strongest feature comes before any code's second."""
    names, places = list(moves), np.argsort(np.argsort(-np.array(list(moves.values())), axis=0), axis=0).min(1)
    kept = [names[each] for each in np.argsort(places, kind="stable")[:MOST_FEATURES]]
    return {name: _plain(moves[name]) for name in sorted(kept, key=lambda name: moves[name].argmax())}


def _movers(moves: dict[str, np.ndarray], code: int) -> list[str]:
    """Return the features that move `code` most, without those that do less than half as much as the first."""
    strongest = sorted(moves, key=lambda name: -moves[name][code])[:LINES]
    return [name for name in strongest if moves[name][code] > moves[strongest[0]][code] / 2]


def _traversals(
    model: Representation, data: Data, rows: np.ndarray, codes: np.ndarray, shown: list[int]
) -> Iterator[Traversal]:
    typical = codes[np.square(standardise(codes)).sum(1).argmin()]
    table = mean_filled(data.as_table(rows.reshape(-1, len(data.views) or 1, data.features)))
    for code in shown:
        path = np.tile(typical, (STOPS, 1))
        low, high = np.quantile(codes[:, code], [0.05, 0.95])
        path[:, code] = np.linspace(low, high, STOPS)
        try:
            decoded = model.decode(path)
        except InputError:
            return  # There is no decoder.
        found = Traversal(code=code, code_values=_plain(path[:, code]))
        if data.frame:
            stride = math.ceil(max(data.frame[1:]) / FRAME_SIDE)
            found.frames = _as_pictures(decoded, data)[:, ::stride, ::stride].tolist()
        else:
            change = (decoded - decoded[STOPS // 2]) / _spread(table[:, : decoded.shape[1]])
            moved = np.argsort(-np.ptp(change, axis=0))[:LINES]
            found.features = {data.feature_names[each]: _plain(change[:, each]) for each in moved}
        yield found


def _images(model: Representation, data: Data, shown: list[int]) -> dict[int, Strip]:
    validation = data.splits.validation
    present = data.present[validation]
    if data.layout == "views":
        # Pictures from different cameras are hard to compare, so all come from one.
        present = present & (np.arange(data.slots) == present.sum(0).argmax())
    index, slots = np.argwhere(present)[subsample(present.sum(), IMAGES)].T
    codes = encode(model.module, data.x[validation[index], slots])
    return {code: _ordered_images(data, validation[index], slots, codes, code) for code in shown}


def describe_codes(model: Representation, data: Data) -> CodeDescription:
    samples = data.splits.validation
    slots = np.random.RandomState(0).randint(data.slots, size=min(len(samples), ROWS))
    every = data.x[data.stand_ins(samples[_some(len(samples))])]
    rows = every[np.arange(len(every)), slots]
    if data.views:
        rows = data.x[samples[_some(len(samples))]].reshape(-1, data.features)
    codes = encode(model.module, rows)
    # A backbone's features mean nothing to a reader.
    named = data.images is None and not data.frame
    moves = _moves(model, data.feature_names, rows, codes) if named else {}
    scatters = _scatters(model, data)
    # The codes that are matched with factors come first.
    shown = list(dict.fromkeys([*(each.code for each in scatters), *range(codes.shape[1])]))[:MOST_PANELS]
    return CodeDescription(
        scatters=scatters,
        reliance=_reliance(moves) if named else {},
        movers=[_movers(moves, code) for code in range(codes.shape[1])],
        traversals=list(_traversals(model, data, rows, codes, shown)) if named or data.frame else [],
        images={} if named else _images(model, data, shown),
        keypoints=_keypoints_on_frames(model, data, rows),
    )
