"""The two apps that `fedphm server` and `fedphm node` host, under the names that Flower loads."""

from fedphm_client.client_app import app as client_app
from fedphm_server.server_app import app as server_app

__all__ = ["client_app", "server_app"]
