process:
  - type: utterance_cmvn
  - type: time_warp
    max_time_warp: 10
  - type: freq_mask
    F: 8
    n_mask: 2
  - type: time_mask
    T: 14
    n_mask: 6
