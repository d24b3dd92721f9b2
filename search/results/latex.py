"""Any text as LaTeX that pdflatex compiles with no package."""

import unicodedata

from pairsmith.core._utils.errors import printable

TEXT = {
    **{char: f"\\{char}" for char in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"},
    # After a row's closing \\, these two would be read as its arguments.
    **{"[": "{[}", "*": "{*}"},
    **{"–": "--", "—": "---", "\u2018": "`", "\u2019": "'", "“": "``", "”": "''"},
    **{"ß": r"\ss{}", "æ": r"\ae{}", "œ": r"\oe{}", "ø": r"\o{}", "Ø": r"\O{}", "ł": r"\l{}", "Ł": r"\L{}"},
}
MATH_NAMES = """
α alpha β beta γ gamma δ delta ε epsilon ζ zeta η eta θ theta ι iota κ kappa λ lambda μ mu ν nu ξ xi π pi ρ rho
σ sigma ς varsigma τ tau υ upsilon φ phi χ chi ψ psi ω omega Γ Gamma Δ Delta Θ Theta Λ Lambda Ξ Xi Π Pi Σ Sigma
Υ Upsilon Φ Phi Ψ Psi Ω Omega ℓ ell × times ÷ div ± pm · cdot ≤ leq ≥ geq ≠ neq ≈ approx ∼ sim ∝ propto ∞ infty
→ rightarrow ← leftarrow ↔ leftrightarrow ↑ uparrow ↓ downarrow ∈ in ∑ sum ∂ partial ∇ nabla √ surd ⊥ perp ‖ Vert
""".split()  # noqa: SIM905
MATH = {char: f"\\{name}" for char, name in zip(MATH_NAMES[::2], MATH_NAMES[1::2], strict=True)}
MATH |= {"<": "<", ">": ">", "\u2212": "-", "°": r"^\circ", "²": "^2", "³": "^3"}
#: LaTeX's command for each combining accent.
ACCENTS = dict(
    zip("\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327", "`'^~=u.\"rHvc", strict=True)
)


def _character(char: str) -> str:
    if char in TEXT:
        return TEXT[char]
    if char in MATH:
        return f"${MATH[char]}$"
    if char.isascii():
        return char
    if (pieces := unicodedata.normalize("NFKD", char)) == char:
        # pdflatex has no glyph for it, so its number stands in.
        return f"{{[}}U+{ord(char):04X}]"
    if len(pieces) == 2 and pieces[0].isascii() and pieces[0].isalpha() and pieces[1] in ACCENTS:
        return f"\\{ACCENTS[pieces[1]]}{{{pieces[0]}}}"
    plain = "".join(_character(piece) for piece in pieces if not unicodedata.combining(piece) or piece == "\u0338")
    for kind, command in (("<super>", "textsuperscript"), ("<sub>", "textsubscript")):
        if unicodedata.decomposition(char).startswith(kind):
            return f"\\{command}{{{plain}}}"
    return plain


def escaped(text: str) -> str:
    return "".join(map(_character, unicodedata.normalize("NFC", printable(text))))
