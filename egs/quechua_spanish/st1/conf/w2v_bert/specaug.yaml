# Many narrow masks, on the pretrained encoder's channels and frames.
process:
  - type: time_warp
    max_time_warp: 5
  - type: freq_mask
    F: 32
    n_mask: 100
  - type: time_mask
    T: 3
    n_mask: 4
