# The agent's whole world: no key, no cassette and no network.
mocks:
  - when: {kind: llm, tool_result_contains: not available}
    reply: {text: "Sorry, I could not open a ticket."}
  - when: {kind: llm, tool_result_contains: Printer on fire}
    reply: {text: "I opened ticket {{ request.tool_results[0].id }} for you."}
  - when: {kind: llm, prompt_contains: printer}
    reply: {tool: create_ticket, arguments: {title: Printer on fire}}

state:
  crm:
    /tickets:
      count: 3
      fields: {title: sentence, status: [open, closed]}
