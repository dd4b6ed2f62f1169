"""Gives a recipe `python3 -m espnet.bin.X`, if its path.sh puts utils/python on PYTHONPATH."""

import pkgutil

# The other modules of an ESPnet that is installed stay within reach.
__path__ = pkgutil.extend_path(__path__, __name__)
