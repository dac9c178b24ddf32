rules:
  - {fault: error, status: 503, rate: 0}
  - {fault: reset}
  - {fault: lost_response}
