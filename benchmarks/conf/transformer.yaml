model-module: "espnet.nets.pytorch_backend.e2e_st_transformer:E2E"
