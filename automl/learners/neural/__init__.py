"""The kernels of the multilayer perceptron."""
