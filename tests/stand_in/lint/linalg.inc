// The kernels of matrix.inc and linalg.inc aren't templates, and so are checked as they stand.
