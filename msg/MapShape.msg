# road, crosswalk, sidewalk, obstacle, lane_marking or mapped; docs/formats.md lists the rest.
string layer
# x, y, x, y, ... in metres. Not geometry_msgs/Polygon, whose float32 is too coarse for UTM.
float64[] xy
# The number of points in the outline and then in each hole. Empty means one ring.
uint32[] ring_sizes
# True for a line, false for a polygon.
bool is_line
# The light that controls this crosswalk, as named in LightStates. May be empty.
string signal
