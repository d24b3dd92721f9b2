"""The trained model that users hold, and its folder."""
