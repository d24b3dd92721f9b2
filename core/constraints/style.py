"""What the constraints share that split the code into content and style."""

from collections.abc import Mapping
from dataclasses import replace

from pairsmith.core.data.dataset import Data
from pairsmith.core.parts.base import Constraint
from pairsmith.core.parts.params import Param
from pairsmith.core.parts.ranges import Value
from pairsmith.core.parts.shape import Shape


class StyleConstraint(Constraint):
    """Sets the last dimensions of the code aside as style, which may change between domains."""

    style_dim = Param(2, about="style dimensions; half the scored width, rounded up")
    score_style = Param(False, about="take the style out of the scored width, and score it too")

    def defaults_for(self, data: Data) -> Mapping[str, Value | None]:
        return {"style_dim": (len(data.factor_names) + 1) // 2} if data.factor_names else {}

    def reshape(self, shape: Shape) -> Shape:
        content = shape.content - self.style_dim if self.score_style else shape.content
        return replace(shape, content=content, style=max(shape.style, self.style_dim))

    def misfit(self, shape: Shape) -> str | None:
        if shape.content < 1:
            return f"with score_style, {self.name}.style_dim must be below model.latent_dim ({shape.latent})"
        return None
