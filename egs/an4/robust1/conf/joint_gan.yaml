gan-weight: 1.0
gan-input: fbank
