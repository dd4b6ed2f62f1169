process:
  - type: freq_mask
    F: 6
    n_mask: 1
  - type: time_mask
    T: 8
    n_mask: 2
