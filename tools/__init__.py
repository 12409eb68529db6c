"""What develops flightpt without being part of it."""
