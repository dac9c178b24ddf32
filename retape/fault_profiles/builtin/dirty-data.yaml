# Tools succeed, but about half of their first answers are empty, malformed or wrong.
rules:
  - {fault: empty, rate: 0.12, attempts: 1}
  - {fault: malformed, rate: 0.12, attempts: 1}
  - {fault: drop_field, rate: 0.12, attempts: 1}
  - {fault: wrong_type, rate: 0.12, attempts: 1}
  - {fault: wrong_value, rate: 0.12, attempts: 1}
