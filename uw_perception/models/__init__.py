"""The enhancer, the two detectors and the model file. Configurations and metadata load without torch."""
