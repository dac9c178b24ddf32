# The support agent and its evaluator in one container, and retape in another.
# Untested: this file and its images have never been built or run.
#
#   export RETAPE_TOKEN=$(openssl rand -hex 24)
#   docker compose up --build --exit-code-from evaluator
services:
  retape:
    build: ../..
    command: [serve, --host, 0.0.0.0, --public-url, "http://retape:8750"]
    environment:
      RETAPE_TOKEN: ${RETAPE_TOKEN:?set it to a long random secret}
    volumes:
      - ../support/retape.yaml:/data/retape.yaml:ro

  evaluator:
    build:
      context: ..
      dockerfile: compose/evaluator.Dockerfile
    # Without --idempotent, the seeds that lose a response fail.
    command: [python, agent.py, --idempotent]
    environment:
      RETAPE_SERVER: http://retape:8750
      RETAPE_TOKEN: ${RETAPE_TOKEN:?set it to a long random secret}
    depends_on:
      retape: {condition: service_healthy}

networks:
  # No way out, so not even a hard-coded URL reaches a real service. To record, give retape a second network.
  default: {internal: true}
