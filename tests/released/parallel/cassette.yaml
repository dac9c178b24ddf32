---
format: 1
upstreams:
  api: http://127.0.0.1:42191
---
id: 925172ba6ef0d91aeefb85571dff838aa1365df33c8dc5aa232835e9da4fe28e
at: '2026-12-29T01:11:14.043220Z'
request:
  upstream: api
  method: GET
  path: /bills
  headers:
    User-Agent: Python-urllib/3.11
    Content-Type: application/json
response:
  status: 200
  headers:
    Content-Type: application/json
  text: '{"items": [{"id": 1, "status": "unpaid", "note": ""}, {"id": 2, "status": "unpaid", "note": ""}]}'
  timing: {wait: 9, gaps: [1]}
---
id: 925172ba6ef0d91aeefb85571dff838aa1365df33c8dc5aa232835e9da4fe28e
at: '2026-12-29T01:11:14.141725Z'
request:
  upstream: api
  method: GET
  path: /bills
  headers:
    User-Agent: Python-urllib/3.11
    Content-Type: application/json
response:
  status: 200
  headers:
    Content-Type: application/json
  text: '{"items": [{"id": 1, "status": "paid", "note": "n"}, {"id": 2, "status": "paid", "note": ""}, {"id": 3, "status": "unpaid", "note": "x"}, {"id": 4, "status": "unpaid", "note": "z"}, {"id": 5, "status": "unpaid", "note": "y"}]}'
  timing: {wait: 3}
---
id: 9e69e6b6f0a8da08e221e87eb240ce131c14432bf2e4fe033ccf37176777ecf3
at: '2026-12-29T01:11:14.082428Z'
request:
  upstream: api
  method: POST
  path: /bills
  headers:
    User-Agent: Python-urllib/3.11
    Content-Type: application/json
  json:
    note: x
response:
  status: 201
  headers:
    Content-Type: application/json
  text: '{"id": 3, "status": "unpaid", "note": "x"}'
  timing: {wait: 4, gaps: [3]}
---
id: aa8bd80ffb274a130e30fb9afc714c9dfe36c23075b1a699973077e9dd9f9980
at: '2026-12-29T01:11:14.116627Z'
request:
  upstream: api
  method: POST
  path: /bills
  headers:
    User-Agent: Python-urllib/3.11
    Content-Type: application/json
  json:
    note: y
response:
  status: 201
  headers:
    Content-Type: application/json
  text: '{"id": 5, "status": "unpaid", "note": "y"}'
  timing: {wait: 6, gaps: [1]}
---
id: baba2319de2419ef3a1a341fa2b9df9f60f053a1f0832609c470bea9ab581d77
at: '2026-12-29T01:11:14.111808Z'
request:
  upstream: api
  method: POST
  path: /bills
  headers:
    User-Agent: Python-urllib/3.11
    Content-Type: application/json
  json:
    note: z
response:
  status: 201
  headers:
    Content-Type: application/json
  text: '{"id": 4, "status": "unpaid", "note": "z"}'
  timing: {wait: 3, gaps: [1]}
---
id: eb6c98c13cde808570fa68e264516756527d407cfc3017418b9ebcff026b82e4
at: '2026-12-29T01:11:14.072708Z'
request:
  upstream: api
  method: GET
  path: /bills
  query: status=paid
  headers:
    User-Agent: Python-urllib/3.11
    Content-Type: application/json
response:
  status: 200
  headers:
    Content-Type: application/json
  text: '{"items": [{"id": 2, "status": "paid", "note": ""}]}'
  timing: {wait: 3}
---
id: 3aefdf67e376f8b1c574b8755305f99a9420647fb926ef21ad446eaf5d8ba15f
at: '2026-12-29T01:11:14.047431Z'
request:
  upstream: api
  method: GET
  path: /bills/1
  headers:
    User-Agent: Python-urllib/3.11
    Content-Type: application/json
response:
  status: 200
  headers:
    Content-Type: application/json
  text: '{"id": 1, "status": "unpaid", "note": ""}'
  timing: {wait: 7, gaps: [1]}
---
id: 3aefdf67e376f8b1c574b8755305f99a9420647fb926ef21ad446eaf5d8ba15f
at: '2026-12-29T01:11:14.120047Z'
request:
  upstream: api
  method: GET
  path: /bills/1
  headers:
    User-Agent: Python-urllib/3.11
    Content-Type: application/json
response:
  status: 200
  headers:
    Content-Type: application/json
  text: '{"id": 1, "status": "paid", "note": "n"}'
  timing: {wait: 4}
---
id: e1a68cfa95965551e38212168c71a6cabb79072f026cbe2e722763300e2e7338
at: '2026-12-29T01:11:14.099452Z'
request:
  upstream: api
  method: PATCH
  path: /bills/1
  headers:
    User-Agent: Python-urllib/3.11
    Content-Type: application/json
  json:
    note: n
response:
  status: 200
  headers:
    Content-Type: application/json
  text: '{"id": 1, "status": "paid", "note": "n"}'
  timing: {wait: 2, gaps: [2]}
---
id: 469860848c8aea1c6e80ed2fd30ec5ee97ee2b90b370b3625c57034a87727617
at: '2026-12-29T01:11:14.086263Z'
request:
  upstream: api
  method: POST
  path: /bills/1/pay
  headers:
    User-Agent: Python-urllib/3.11
    Content-Type: application/json
response:
  status: 200
  headers:
    Content-Type: application/json
  text: '{"id": 1, "status": "paid", "note": ""}'
  timing: {wait: 5, gaps: [1]}
---
id: f42722c82c36b5a810da03c13ca84edc1cedeee50985fa3d5ca2c9459653b514
at: '2026-12-29T01:11:14.048725Z'
request:
  upstream: api
  method: GET
  path: /bills/2
  headers:
    User-Agent: Python-urllib/3.11
    Content-Type: application/json
response:
  status: 200
  headers:
    Content-Type: application/json
  text: '{"id": 2, "status": "unpaid", "note": ""}'
  timing: {wait: 8, gaps: [1]}
---
id: 7a5b5ce71408a4b80614a90d37b33c6dcad4f5cce690efb1840b5f2af3c6286a
at: '2026-12-29T01:11:14.063779Z'
request:
  upstream: api
  method: POST
  path: /bills/2/pay
  headers:
    User-Agent: Python-urllib/3.11
    Content-Type: application/json
response:
  status: 200
  headers:
    Content-Type: application/json
  text: '{"id": 2, "status": "paid", "note": ""}'
  timing: {wait: 4, gaps: [2]}
---
end: true
