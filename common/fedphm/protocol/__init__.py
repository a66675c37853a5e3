"""What crosses the network between the server and its nodes."""
