"""Walking freely, along one recorded cycle of a gait."""
