"""What every layer uses: errors, array types, deadlines, memory, and compiling kernels."""
