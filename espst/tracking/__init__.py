"""Write to TensorBoard, Weights & Biases and MLflow. This package does not import torch."""
