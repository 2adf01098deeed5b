"""The default NGnet, which takes every threshold from the stream itself."""
