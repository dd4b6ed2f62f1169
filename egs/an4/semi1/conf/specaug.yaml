process:
  - type: utterance_cmvn
  - type: time_warp
    max_time_warp: 10
  - type: freq_mask
    F: 6
    n_mask: 2
  - type: time_mask
    T: 10
    n_mask: 4
