"""espst's training and decoding commands, ahead of those of any ESPnet that is installed."""

import pkgutil

__path__ = pkgutil.extend_path(__path__, __name__)
