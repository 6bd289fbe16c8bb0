"""The functions of the Array API standard, with a file for each of its chapters."""
