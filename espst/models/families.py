"""The families of encoder-decoder, by the names that `model-module` takes."""

from espst.models.networks import Network
from espst.models.rnn_network import RnnNetwork
from espst.models.transformer_networks import (
    ConformerNetwork,
    EBranchformerNetwork,
    TransformerNetwork,
)

FAMILIES: dict[str, type[Network]] = {
    "transformer": TransformerNetwork,
    "conformer": ConformerNetwork,
    "e_branchformer": EBranchformerNetwork,
    "rnn": RnnNetwork,
}
