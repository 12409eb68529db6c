"""What installing and packaging need."""
