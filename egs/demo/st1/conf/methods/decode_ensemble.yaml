# Run hierarchical.yaml first, with --tag hierarchical.
ensemble: exp/train_tc_pytorch_hierarchical/results/model.acc.best
beam-size: 5
mbr: chrf
maxlenratio: 0.0
