"""Models come in from files and from scikit-learn, and go out as JSON, ONNX and SQL."""
