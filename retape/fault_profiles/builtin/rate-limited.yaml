# Half of all requests are told to wait, at most twice each.
rules:
  - {fault: rate_limit, retry_after: 1, rate: 0.5, attempts: 2}
