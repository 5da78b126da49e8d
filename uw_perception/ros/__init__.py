"""The node and everything else that touches rclpy."""
