# Streams that drop, end early without a word, fail inside their 200, or stall.
rules:
  - {fault: stream_cut, rate: 0.25, attempts: 2}
  - {fault: stream_cut, name: clean stream_cut, clean: true, rate: 0.25, attempts: 2}
  - {fault: stream_error, rate: 0.25, attempts: 2}
  - {fault: stream_stall, seconds: 1, rate: 0.15, attempts: 2}
