# The whole map. Publish it latched (transient local).
std_msgs/Header header
MapShape[] shapes
