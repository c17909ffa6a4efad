"""Reading a whole study to find its faults and to draw what a pipeline will see."""
