"""`vyre scan`: finding files, scanning them in batches, and reporting what is found."""
