"""What each page shows, as plain data. The scripts in ../assets only lay it out."""
