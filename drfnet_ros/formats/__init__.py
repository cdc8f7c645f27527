"""Files, bags and messages, none of which need ROS."""
