"""`retape calibrate`: finding the `match` rules under which an agent replays on any day and in any folder."""
