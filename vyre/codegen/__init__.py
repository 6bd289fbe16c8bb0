"""From IR to a target's source text: one printer for statements, and templates for the frame."""
