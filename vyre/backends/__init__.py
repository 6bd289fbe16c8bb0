"""What runs programs: the protocols, the two built-in backends, and the choice among them."""
