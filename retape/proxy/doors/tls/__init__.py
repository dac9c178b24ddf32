"""What lets retape answer HTTPS for its upstreams' own hosts."""
