"""Files and sockets."""
