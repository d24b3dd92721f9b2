"""The one trainer, with its batches, optimisers and compiled step."""
