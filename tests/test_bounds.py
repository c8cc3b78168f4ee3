def test_no_kernel_leaves_its_arrays(bounds_checked_run):
    output, _ = bounds_checked_run.communicate()
    assert bounds_checked_run.returncode == 0, output[-5000:]
