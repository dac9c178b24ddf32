id: order
input: Fulfil order 7.
expected_answer: done
expected_state:
  shop:
    /payments: [{order: 7, amount: 30}]
    /shipments: [{order: 7, carrier: Posten}]
    /outbox: [{to: ada@example.com, text: Your kettle is on its way.}]
