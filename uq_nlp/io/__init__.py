"""All readers and writers of files. Nothing here imports PyTorch."""
