mocks:
  - {when: {kind: llm, prompt_contains: carrier}, reply: {text: Posten}}
  - {when: {kind: llm}, reply: {text: Your kettle is on its way.}}
state:
  shop:
    /orders: {records: [{id: 7, customer: 1, product: 201, check: 451746151}]}
    /customers: {records: [{id: 1, email: ada@example.com, check: 3364336235}]}
    /addresses: {records: [{id: 1, city: Oslo, check: 2487165306}]}
    /products: {records: [{id: 201, name: kettle, check: 746927016}]}
    /stock: {records: [{id: 201, left: 4, check: 3083677482}]}
    /prices: {records: [{id: 201, price: 30, check: 1573810287}]}
    /catalogue: {records: [{id: 201, price: 30, check: 1573810287}]}
    /tasks: {records: [{id: 7, status: new}]}
    /payments: {}
    /shipments: {}
    /outbox: {}
