# Everything arrives, but late: slow starts, slow streams and a stall.
rules:
  - {fault: latency, seconds: [0.2, 1]}
  - {fault: stream_stall, seconds: 1.5, rate: 0.2}
  - {fault: slow, seconds: 0.02, rate: 0.5}
