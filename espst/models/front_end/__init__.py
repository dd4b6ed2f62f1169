"""The enhancer and the filterbank that a joint model puts in front of its encoder.

They lie here because any speech model may need them to load. `espst.enhancement` trains them.
"""
