# Everything that a tracker sees at header.stamp, in the frame header.frame_id.
# Keep publishing when the scene is empty: silence means that the tracker has failed.
std_msgs/Header header
TrackedObject[] objects
