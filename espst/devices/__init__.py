"""Where and how tensors are computed: the device, the precision, threads and memory."""
