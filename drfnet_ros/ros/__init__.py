"""The node and its tools. Only this package imports rclpy."""
