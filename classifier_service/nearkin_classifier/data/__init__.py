"""From users' tables and requests to encoded rows."""
