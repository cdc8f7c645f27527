# Each pedestrian's own distribution. In Python: drfnet_ros.decode_pedestrians(message).

# The input's stamp, and the map's frame.
std_msgs/Header header
# Cell (x, y) reaches from (x, y) * resolution to (x + 1, y + 1) * resolution.
float32 resolution
# Seconds after the stamp.
float32[] horizons
# As in OccupancyForecast.
float32 floor
PedestrianForecast[] pedestrians
