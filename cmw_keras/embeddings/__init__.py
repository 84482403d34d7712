"""What training ends in."""
