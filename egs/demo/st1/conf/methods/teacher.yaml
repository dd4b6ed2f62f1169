# The decoder learns from another model alone. Run hierarchical.yaml first, with --tag hierarchical.
teacher: exp/train_tc_pytorch_hierarchical/results/model.acc.best
teacher-weight: 1.0
epochs: 7
