"""Which routes and tables a service has, and how they relate."""
