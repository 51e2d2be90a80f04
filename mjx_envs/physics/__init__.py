"""Physics back ends, all behind the seam in `base`."""
