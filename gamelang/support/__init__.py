"""Plumbing that every layer uses: errors, limits, progress, threads, files, the cache and Numba."""
