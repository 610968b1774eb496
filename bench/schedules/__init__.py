"""Hand-written Halide and TVM schedules, each for one exact view and for this CPU."""
