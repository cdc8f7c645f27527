# For each horizon, the chance that a tracked pedestrian's body touches each cell.
# 0 means that none is expected there, not that the cell is free.
# In Python: drfnet_ros.decode_forecast(message).

# The input's stamp, and the map's frame.
std_msgs/Header header
# As in nav_msgs/OccupancyGrid. Always axis-aligned, with the origin on whole cells.
nav_msgs/MapMetaData info
# Seconds after the stamp.
float32[] horizons

uint32 pedestrian_count
# Of those, how many got a constant-velocity spread instead of the network's forecast.
uint32 fallback_count
# Of those, how many now stand outside this grid. PedestrianForecasts holds them all.
uint32 outside_count

# Code 0 is a chance of less than this. Code c from 1 to 255 is floor ^ ((255 - c) / 254).
float32 floor
# Zstandard frames that hold one byte a cell, at (horizon * height + y) * width + x.
# Each byte is that cell's code minus the one before it, modulo 256.
uint8[] data
