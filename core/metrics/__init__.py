"""How well codes recover factors."""
