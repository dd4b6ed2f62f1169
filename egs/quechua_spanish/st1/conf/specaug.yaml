# Lighter than the usual SpecAugment, which only pays off in a long run.
process:
  - type: freq_mask
    F: 12
    n_mask: 2
  - type: time_mask
    T: 12
    n_mask: 2
