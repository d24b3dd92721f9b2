"""A painter's renderer: flat-shaded faces and balls, drawn layer by layer and from back to front."""

from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageDraw

SUPERSAMPLING = 4
NEAREST = 0.02
LIGHT = np.array([0.35, -0.45, 0.82])
CORNERS = np.array(list(product((-0.5, 0.5), repeat=3)))
# Anticlockwise, seen from outside.
BOX_FACES = np.array([(0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3)])
Colour = tuple[int, int, int]


@dataclass(frozen=True)
class Camera:
    position: ArrayLike
    target: ArrayLike
    #: The focal length, in image widths.
    focal: float
    up: ArrayLike = (0.0, 0.0, 1.0)

    def axes(self) -> np.ndarray:
        """Right, down and ahead, as rows."""
        ahead = np.subtract(self.target, self.position)
        right = np.cross(ahead, np.asarray(self.up))
        axes = np.array([right, np.cross(ahead, right), ahead])
        return axes / np.linalg.norm(axes, axis=1, keepdims=True)


class Scene:
    def __init__(self, background: Colour) -> None:
        self._background = background
        self._shapes: list[np.ndarray] = []
        #: For each shape: layer, radius (0 for a face), and colour.
        self._looks: list[np.ndarray] = []

    def faces(self, corners: ArrayLike, colours: ArrayLike, layer: int) -> None:
        """Quadrilaterals `[faces, 4, 3]`, which show from the side where their corners run anticlockwise."""
        self._add(np.asarray(corners, float), colours, layer, 0.0)

    def box(self, centre: ArrayLike, size: ArrayLike, colour: Colour, layer: int, turn: ArrayLike = 1) -> None:
        axes = np.eye(3) if np.ndim(turn) == 0 else np.asarray(turn)
        self.faces(((CORNERS * np.asarray(size)) @ axes.T + np.asarray(centre))[BOX_FACES], colour, layer)

    def ball(self, centre: ArrayLike, radius: float, colour: Colour, layer: int) -> None:
        self._add(np.tile(np.asarray(centre, float), (1, 4, 1)), colour, layer, radius)

    def _add(self, corners: np.ndarray, colours: ArrayLike, layer: int, radius: float) -> None:
        looks = np.empty((len(corners), 5))
        looks[:, :2], looks[:, 2:] = (layer, radius), colours
        self._shapes.append(corners)
        self._looks.append(looks)

    def render(self, camera: Camera, size: int) -> Image.Image:
        corners, looks, side = np.concatenate(self._shapes), np.concatenate(self._looks), size * SUPERSAMPLING
        layers, radii = looks[:, :2].T
        normals = np.cross(corners[:, 2] - corners[:, 0], corners[:, 3] - corners[:, 1])
        normals /= np.maximum(np.linalg.norm(normals, axis=1, keepdims=True), 1e-12)
        colours = looks[:, 2:] * np.where(radii > 0, 1, 0.68 + 0.32 * normals @ LIGHT)[:, None]
        offsets = corners - np.asarray(camera.position)
        seen = offsets @ camera.axes().T
        shown = (seen[..., 2].min(1) > NEAREST) & ((radii > 0) | ((normals * offsets[:, 0]).sum(1) < 0))
        scale = camera.focal * side / np.maximum(seen[..., 2:], NEAREST)
        points = seen[..., :2] * scale + side / 2
        image = Image.new("RGB", (side, side), self._background)
        pen = ImageDraw.Draw(image)
        order = np.lexsort((-seen[..., 2].mean(1), layers))
        for shape in order[shown[order]]:
            colour = tuple(colours[shape].astype(int).tolist())
            if radii[shape]:
                pen.circle(points[shape, 0].tolist(), radii[shape] * scale[shape, 0, 0], colour)
            else:
                pen.polygon(points[shape].ravel().tolist(), colour)
        return image.reduce(SUPERSAMPLING)


def tiles(low: tuple[float, float], high: tuple[float, float], counts: tuple[int, int], z: float) -> np.ndarray:
    """A level rectangle as `[tiles, 4, 3]`, facing up."""
    xs, ys = (np.linspace(low[axis], high[axis], counts[axis] + 1) for axis in (0, 1))
    around = ((0, 0), (1, 0), (1, 1), (0, 1))
    return np.array([[(xs[i + a], ys[j + b], z) for a, b in around] for i, j in product(*map(range, counts))])
