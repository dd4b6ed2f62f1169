"""Whole models, and the model.json that describes one."""
