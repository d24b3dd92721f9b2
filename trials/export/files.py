"""The names of an export folder's files."""

import re

CONFIG, WEIGHTS, ENCODER, README = "config.json", "weights.safetensors", "encoder.pt2", "README.md"
BACKBONE, IMAGE_ENCODER = "backbone.safetensors", "image_encoder.pt2"
KNOWN_ROWS, ONNX_ENCODER = "known_rows.safetensors", "encoder.onnx"
FILES = (CONFIG, WEIGHTS, ENCODER, README, BACKBONE, IMAGE_ENCODER, KNOWN_ROWS, ONNX_ENCODER)
VIEW_ENCODER = re.compile(r"view\d+\.(pt2|onnx)")
