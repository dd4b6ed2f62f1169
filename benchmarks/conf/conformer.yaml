model-module: "espnet.nets.pytorch_backend.e2e_st_conformer:E2E"
transformer-encoder-pos-enc-layer-type: rel_pos
transformer-encoder-selfattn-layer-type: rel_selfattn
rel-pos-type: latest
macaron-style: true
use-cnn-module: true
cnn-module-kernel: 15
