"""Encoders pool the windows of a bag into one vector."""
