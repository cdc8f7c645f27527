uint8 OTHER=0
uint8 PEDESTRIAN=1
uint8 CYCLIST=2
uint8 VEHICLE=3

# Stays the same from message to message.
string id
# Any other value counts as OTHER.
uint8 kind
# The object's centre. The orientation is read only with has_orientation.
geometry_msgs/Pose pose
bool has_orientation
# Length, width and height in metres. 0 is unknown.
geometry_msgs/Vector3 size
# In m/s along the axes of the header's frame, not the object's own. Read only with has_velocity.
geometry_msgs/Vector3 velocity
bool has_velocity
# The standard deviation of the position in metres. 0 is unknown.
float32 position_std
