# A bad day that retries get through: no request fails more than twice.
rules:
  - {fault: latency, seconds: [0.05, 0.3], rate: 0.3}
  - {fault: rate_limit, retry_after: 0.2, rate: 0.1, attempts: 2}
  - {fault: error, status: 503, rate: 0.1, attempts: 2}
  - {fault: reset, rate: 0.05, attempts: 2}
  - {fault: timeout, seconds: 1, rate: 0.05, attempts: 2}
