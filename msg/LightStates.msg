# Repeat each light at least every second: after 2 s of silence it counts as unknown.
std_msgs/Header header
LightState[] lights
