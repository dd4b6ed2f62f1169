"""The trainer assembly, and the tasks of ST, ASR, MT and language modelling."""
