"""`fedphm serve`: an airline's own pages, API and metrics. Nothing here talks to the federation."""
