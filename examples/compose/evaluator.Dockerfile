# Untested: this image has never been built or run. It needs nothing of retape.
FROM python:3.13-slim
RUN apt-get update && apt-get install --yes --no-install-recommends nodejs && rm -rf /var/lib/apt/lists/*
RUN pip install --no-cache-dir openai
WORKDIR /app
COPY evaluator/evaluate.mjs support/agent.py ./
USER nobody
ENTRYPOINT ["node", "evaluate.mjs"]
