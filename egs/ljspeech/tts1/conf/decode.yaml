griffin-lim-iters: 64
