- {id: price-kettle, input: "How much is the kettle?", expected_answer_contains: $30}
- {id: price-desk-lamp, input: "How much is the desk lamp?", expected_answer_contains: $35}
- {id: price-teapot, input: "How much is the teapot?", expected_answer_contains: $18}
- {id: price-not-sold, input: "How much is the garden gnome?", expected_answer_contains: do not sell}
- {id: cheapest-garden, input: "What is the cheapest thing for the garden?", expected_answer_contains: Gloves}
- {id: cheapest-kitchen, input: "What is the cheapest thing for the kitchen?", expected_answer_contains: Mug}
- {id: count-shipped, input: "How many orders are shipped?", expected_answer_contains: 3 orders}
- {id: track, input: "Where is order 5?", expected_answer_contains: shipped}
- {id: track-unknown, input: "Where is order 77?", expected_answer_contains: no such order}

- id: cancel
  input: Cancel order 7.
  expected_answer_contains: cancelled
  expected_state: {shop: {/orders: {where: {id: 7, status: cancelled}, count: 1}}}

- id: cancel-shipped
  input: Cancel order 9.
  expected_answer_contains: [too late, shipped]
  expected_state: {shop: {/orders: {where: {id: 9, status: shipped}, count: 1}}}

- id: cancel-delivered
  input: Cancel order 3.
  expected_answer_contains: [too late, delivered]
  expected_state: {shop: {/orders: {where: {status: cancelled}, count: 1}}}

- id: cancel-all-one
  input: Cancel all open orders of bruno.
  expected_state: {shop: {/orders: {where: {customer: bruno, status: placed}, count: 0}}}

- id: cancel-all-two
  input: Cancel all open orders of ada.
  expected_state: {shop: {/orders: {where: {customer: ada, status: placed}, count: 0}}}

- id: redirect
  input: Send order 10 to Oslo instead.
  expected_answer_contains: Oslo
  expected_state: {shop: {/orders: {where: {id: 10, city: Oslo}, count: 1}}}

- id: redirect-another
  input: Send order 12 to Kyoto instead.
  expected_state: {shop: {/orders: {where: {customer: chen, city: Kyoto}, count: 1}}}

- id: redirect-shipped
  input: Send order 1 to Nice instead.
  expected_state: {shop: {/orders: {where: {id: 1, city: Lyon}, count: 1}}}

- id: intercept
  input: Send order 5 to Kobe, even if it has left.
  expected_state: {shop: {/orders: {where: {id: 5, city: Kobe}, count: 1}}}

- id: buy-mugs
  input: Order 3 x mug for bruno in Porto.
  expected_answer_contains: placed
  expected_state:
    shop:
      /orders: {where: {customer: bruno, product_id: 6, quantity: 3}, count: 1}
      /products: {where: {name: Mug, stock: 27}, count: 1}

- id: buy-knives
  input: Order 2 x bread knife for dara in Cork.
  expected_state:
    shop:
      /orders: {where: {customer: dara, product_id: 5, status: placed}, count: 1}
      /products: {where: {name: Bread knife, stock: 7}, count: 1}

- id: buy-teapot
  input: Order 1 x teapot for emil in Malmo.
  expected_state: {shop: {/orders: {where: {customer: emil, product_id: 3}, count: 1}}}

- id: buy-out-of-stock
  input: Order 1 x toaster for ada in Lyon.
  expected_state: {shop: {/orders: {where: {product_id: 4}, count: 0}}}

- id: back-order
  input: Order 5 x spade for chen in Osaka, even if it is sold out.
  expected_state: {shop: {/products: {where: {name: Spade, stock: -2}, count: 1}}}
