"""Small rendered stand-ins for CausalVerse's scenes, in its own file layouts."""
