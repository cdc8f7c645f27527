string id
# True for a constant-velocity spread instead of the network's forecast.
bool fallback
# Where they are at the stamp.
geometry_msgs/Point position
# For each horizon, the first cell's x and y, the width and the height of the box that has mass.
int32[] boxes
# The mass of the position in each box's cells, row by row and box by box,
# coded as OccupancyForecast.data is.
uint8[] data
