"""Writes a launch plan as a folder that JavaScript runs on WebGPU. docs/export.md describes it."""
