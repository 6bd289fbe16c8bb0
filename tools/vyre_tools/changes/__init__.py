"""What the working tree changes since a commit: the files, the ops they concern, and a summary."""
