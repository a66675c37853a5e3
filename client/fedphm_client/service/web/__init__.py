"""The routes: pages, the JSON API and metrics, behind one token."""
