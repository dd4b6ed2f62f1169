model-module: "espnet.nets.pytorch_backend.e2e_asr_transformer:E2E"
mtlalpha: 0.3
