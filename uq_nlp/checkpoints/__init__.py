"""What a checkpoint holds, what it may import, and all that serves the formats of earlier releases."""
