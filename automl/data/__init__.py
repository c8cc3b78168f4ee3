"""Frames to typed columns and the target: one pass infers a schema, and one applies it."""
