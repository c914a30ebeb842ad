"""Measures delay, CPU and memory on this board: on synthetic input, or live."""
