attention-window: 3
