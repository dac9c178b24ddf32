rules:
  - {fault: error, rate: 0.2}
  - {fault: rate_limit, rate: 0.2}
