"""What each request does, as plain functions of the engine and the request."""
