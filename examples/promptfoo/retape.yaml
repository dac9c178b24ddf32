# The model and the shop are mocked, so the example needs no key and no cassette.
upstreams:
  shop: https://shop.example
mocks:
  - when: {kind: llm, prompt_contains: shipped}
    reply: {text: Your order has shipped.}
  - when: {kind: llm, prompt_contains: packed}
    reply: {text: Your order is packed.}
  - when: {upstream: shop, path: /orders/1001}
    reply: {json: {status: shipped}}
  - when: {upstream: shop, path: /orders/1002}
    reply: {json: {status: packed}}
