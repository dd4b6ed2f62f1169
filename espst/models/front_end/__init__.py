"""The enhancer and the filterbank that a joint model puts in front of its encoder.

They are in this package because loading a joint model needs them. `espst.enhancement` trains them.
"""
