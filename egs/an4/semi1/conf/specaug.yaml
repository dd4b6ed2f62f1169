process:
  - type: time_warp
    max_time_warp: 5
  - type: freq_mask
    F: 20
    n_mask: 2
  - type: time_mask
    T: 12
    n_mask: 3
