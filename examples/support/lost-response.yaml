# The CRM stores the ticket, and the connection drops before the agent hears of it.
rules:
  - {fault: lost_response, when: {upstream: crm, method: POST}, attempts: 1}
